#include "tools/context/skill_source.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/io.h"
#include "base/path.h"
#include "base/text.h"

int skill_check_name(const char *name, Error *err)
{
    AUTO_BUF Buf printable = {0};
    text_add_printable(&printable, name);
    if (name[0] && strlen(name) <= SKILL_MAX_NAME && !strchr(".-", name[0]) &&
        !strpbrk(name, "/\\\t\n") && same(buf_text(&printable), name))
        return 0;
    fail(err, "skill", "\"%.80s\" cannot be the name of a skill", name);
    return with_fix(err, "use up to %d letters, digits and hyphens, like pdf-forms",
                    SKILL_MAX_NAME);
}

json_t *skill_file_read(Confined *parser, const Buf *content, const char *path, Error *err)
{
    json_t *request = json_pack("[oo]", json_string_nocheck(path), json_raw(content));
    return confined_ask(parser, ASK_SKILL, request, NULL, err);
}

typedef struct {
    size_t entries;
    uint64_t bytes;
} Tally;

// NOLINTNEXTLINE(misc-no-recursion): bounded by SKILL_MAX_DEPTH
static bool fits_limits(int parent, const char *name, int depth, Tally *tally)
{
    AUTO_DIR DIR *listing = open_listing(parent, name);
    for (struct dirent *entry; listing && (entry = next_entry(listing));) {
        struct stat info = {0};
        best_effort(fstatat(dirfd(listing), entry->d_name, &info, AT_SYMLINK_NOFOLLOW));
        tally->bytes += S_ISREG(info.st_mode) ? (uint64_t)info.st_size : 0;
        if (++tally->entries > SKILL_MAX_ENTRIES || tally->bytes > SKILL_MAX_SIZE)
            return false;
        if (S_ISDIR(info.st_mode) &&
            (depth == SKILL_MAX_DEPTH ||
             !fits_limits(dirfd(listing), entry->d_name, depth + 1, tally)))
            return false;
    }
    return true;
}

/* A link would be copied as a link, and lead nowhere inside. */
static int read_host_file(const char *path, Buf *content, Error *err)
{
    struct stat info;
    if (lstat(path, &info) == 0 && S_ISLNK(info.st_mode)) {
        fail(err, "skill", "%s is a symbolic link", path);
        return with_fix(err, "name the folder that has the file itself");
    }
    if (read_file_at(AT_FDCWD, path, content, SKILL_MAX_FILE) == 0)
        return 0;
    if (errno == EFBIG)
        return fail(err, "skill", "%s is larger than the limit of %d bytes", path, SKILL_MAX_FILE);
    fail_errno_as(err, "skill", "read %s", path);
    return err->errnum == ENOENT || err->errnum == ENOTDIR
               ? with_fix(err, "name a folder that has a " SKILL_FILE)
               : -1;
}

/* Returns the skill's name. */
static const char *inspect_folder(Arena *arena, const char *folder, Error *err)
{
    AUTO_BUF Buf content = {0};
    const char *path = path_join(arena, folder, SKILL_FILE);
    if (read_host_file(path, &content, err) < 0)
        return NULL;
    AUTO_CONFINED Confined parser = {0};
    AUTO_JSON json_t *parsed = skill_file_read(&parser, &content, path, err);
    if (!parsed)
        return NULL;
    const char *name = arena_copy(arena, json_get_text(parsed, "name") ?: path_name(folder));
    if (skill_check_name(name, err) < 0)
        return NULL;
    if (fits_limits(AT_FDCWD, folder, 0, &(Tally){0}))
        return name;
    fail(err, "skill", "%s is past the limit for a skill: %d files, %d bytes, %d levels", folder,
         SKILL_MAX_ENTRIES, SKILL_MAX_SIZE, SKILL_MAX_DEPTH);
    with_fix(err, "show large data with --read instead");
    return NULL;
}

int skill_source_inspect(Arena *arena, const char *path, SkillSource *source, Error *err)
{
    const char *folder = path;
    if (same(path_name(path), SKILL_FILE))
        folder = arena_printf(arena, "%.*s.", (int)(strlen(path) - strlen(SKILL_FILE)), path);
    AUTO_FREE char *real = realpath(folder, NULL);
    if (!real)
        return fail_errno_as(err, "skill", "find the skill %s", path);
    source->folder = arena_copy(arena, real);
    source->name = inspect_folder(arena, real, err);
    return source->name ? 0 : -1;
}
