#include "policy/inspect.h"

#include <ctype.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>

#include "base/path.h"
#include "os/nofollow.h"
#include "policy/host.h"
#include "policy/look.h"

bool inspect_path(const View *view, const char *path, Resolved *out)
{
    const char *known =
        view->workdir && path_within(path, view->workdir) ? view->workdir : view->home;
    if (path_within(path, known))
        return resolve_below(view->arena, known, path_below(path, known), out);
    return resolve_path(view->arena, path, out);
}

static void *unreadable(const char *real)
{
    host_note_failure(real);
    return NULL;
}

static char *read_text(View *view, const char *real, size_t limit, bool whole)
{
    AUTO_CLOSE int fd = open_nofollow(real, O_RDONLY | O_NONBLOCK | O_NOCTTY);
    struct stat info;
    if (fd < 0 || fstat(fd, &info) < 0)
        return unreadable(real);
    if (!S_ISREG(info.st_mode) || (whole && (uint64_t)info.st_size > limit))
        return NULL;
    size_t size = (size_t)MIN((uint64_t)info.st_size, limit);
    char *text = arena_alloc(view->arena, size + 1);
    for (size_t done = 0; text && done < size;) {
        ssize_t count = read(fd, text + done, size - done);
        if (count == 0)
            break;
        if (count < 0 && errno != EINTR)
            return unreadable(real);
        done += (size_t)MAX(count, 0);
    }
    return text && starts_with(text, "\xef\xbb\xbf") ? text + 3 : text;
}

char *inspect_head(View *view, const char *real, size_t limit)
{
    return read_text(view, real, limit, false);
}

char *inspect_file(View *view, const char *real, size_t limit)
{
    return read_text(view, real, limit, true);
}

DIR *inspect_folder(const char *real)
{
    int fd = open_nofollow(real, O_RDONLY | O_DIRECTORY);
    DIR *listing = fd < 0 ? NULL : fdopendir(fd);
    if (!listing)
        close_fd(&fd);
    return listing ?: unreadable(real);
}

bool entry_is(DIR *listing, const struct dirent *entry, int type)
{
    if (entry->d_type != DT_UNKNOWN)
        return entry->d_type == type;
    struct stat info;
    if (fstatat(dirfd(listing), entry->d_name, &info, AT_SYMLINK_NOFOLLOW) == 0)
        return (int)IFTODT(info.st_mode) == type;
    host_note_failure(entry->d_name);
    return false;
}

bool folder_has(const char *folder, const char *name)
{
    char path[PATH_MAX];
    struct stat info;
    return snprintf(path, sizeof path, "%s/%s", folder, name) < (int)sizeof path &&
           host_lstat(path, &info) == 0;
}

char *next_line(char **text)
{
    char *line = *text;
    if (!line || !*line)
        return NULL;
    char *end = line + strcspn(line, "\n");
    *text = end + (*end == '\n');
    while (end > line && isspace((unsigned char)end[-1]))
        end--;
    *end = '\0';
    return line + strspn(line, " \t");
}

const char *next_word(Arena *arena, const char **list, char separator)
{
    const char *word = *list;
    if (!word)
        return NULL;
    const char *end = strchr(word, separator);
    *list = end ? end + 1 : NULL;
    return end ? arena_slice(arena, word, (size_t)(end - word)) : word;
}

bool view_shows(const View *view, const char *real)
{
    /* Under `--read /`, these are still private. */
    bool covered =
        path_within(real, view->home) || path_within(real, "/tmp") || path_within(real, "/run");
    vec_each (rule, &view->rules)
        if (mount_has_source(rule) && path_within(real, rule->source) &&
            (rule->origin != FROM_USER || same(rule->source, rule->target)) &&
            !(covered && same(rule->source, "/")))
            return true;
    return false;
}

void view_forward(View *view, const char *real, const char *inside)
{
    if (path_within(real, inside) || path_within(inside, real))
        return;
    view_add(view, (Mount){
                       .kind = MOUNT_LINK,
                       .target = real,
                       .source = inside,
                       .origin = FROM_TOOLCHAIN,
                       .reason = "files in the workdir name it by its path on the host",
                   });
}
