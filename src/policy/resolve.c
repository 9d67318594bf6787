#include "policy/resolve.h"

#include <limits.h>

#include "base/path.h"
#include "os/file.h"
#include "policy/host.h"

/* The part that has been walked, which has no link in it. It is empty for "/". */
typedef struct {
    char text[PATH_MAX];
    size_t size;
} Walked;

static void step_back(Walked *walked)
{
    while (walked->size > 0 && walked->text[--walked->size] != '/')
        continue;
    walked->text[walked->size] = '\0';
}

static bool step_into(Walked *walked, const char *name, size_t length)
{
    if (walked->size + length + 1 >= sizeof walked->text) {
        errno = ENAMETOOLONG;
        return false;
    }
    walked->text[walked->size++] = '/';
    memcpy(walked->text + walked->size, name, length);
    walked->size += length;
    walked->text[walked->size] = '\0';
    return true;
}

/* Notes the link where the walk stands, and returns what is left to walk; NULL with errno set. */
static const char *follow(Arena *arena, Walked *walked, const char *rest, Resolved *out)
{
    if (out->link_count == RESOLVE_MAX_LINKS) {
        errno = ELOOP;
        return NULL;
    }
    char text[PATH_MAX];
    ssize_t length = readlink(walked->text, text, sizeof text);
    if (length < 0)
        return NULL;
    Link *link = &out->links[out->link_count++];
    link->path = arena_copy(arena, walked->text);
    link->text = arena_slice(arena, text, (size_t)length);
    if (*link->text == '/')
        walked->size = 0;
    step_back(walked);
    return *rest ? arena_printf(arena, "%s%s", link->text, rest) : link->text;
}

static bool stop(Arena *arena, const Walked *walked, const char *rest, Resolved *out)
{
    host_note_failure(walked->text);
    out->missing = errno;
    out->info = (struct stat){0};
    out->real = path_clean(arena, arena_printf(arena, "%s/%s", walked->text, rest));
    return false;
}

bool resolve_below(Arena *arena, const char *folder, const char *path, Resolved *out)
{
    Walked walked;
    walked.text[walked.size = 0] = '\0';
    out->link_count = 0;
    if (!same(folder, "/") && !step_into(&walked, folder + 1, strlen(folder + 1)))
        return stop(arena, &walked, path_join(arena, folder, path), out);
    bool examined = false;
    while (*(path += strspn(path, "/"))) {
        size_t length = strcspn(path, "/");
        const char *rest = path + length;
        if (length == 2 && starts_with(path, "..")) {
            step_back(&walked);
            examined = false;
        } else if (length != 1 || *path != '.') {
            if (!step_into(&walked, path, length))
                return stop(arena, &walked, path, out);
            if (lstat(walked.text, &out->info) < 0)
                return stop(arena, &walked, rest, out);
            walked.size = file_respell(walked.text, walked.size);
            examined = !S_ISLNK(out->info.st_mode);
            if (examined && *rest && !S_ISDIR(out->info.st_mode)) {
                errno = ENOTDIR;
                return stop(arena, &walked, rest, out);
            }
            const char *next = examined ? rest : follow(arena, &walked, rest, out);
            if (!next)
                return stop(arena, &walked, rest, out);
            rest = next;
        }
        path = rest;
    }
    out->real = walked.size ? arena_copy(arena, walked.text) : "/";
    if (!examined && lstat(out->real, &out->info) < 0)
        return stop(arena, &walked, "", out);
    out->missing = 0;
    return true;
}

bool resolve_path(Arena *arena, const char *path, Resolved *out)
{
    return resolve_below(arena, "/", path, out);
}
