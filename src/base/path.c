#include "base/path.h"

bool path_within(const char *path, const char *folder)
{
    size_t length = strlen(folder);
    if (strncmp(path, folder, length) != 0 || length == 0)
        return false;
    return length == 1 || path[length] == '\0' || path[length] == '/';
}

const char *path_below(const char *path, const char *folder)
{
    const char *rest = path + strlen(folder);
    return rest + (*rest == '/');
}

const char *path_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

static int rank(char byte)
{
    if (byte == '\0' || byte == '/')
        return byte == '/';
    return (unsigned char)byte + 1;
}

int path_compare(const char *a, const char *b)
{
    while (*a && *a == *b) {
        a++;
        b++;
    }
    return rank(*a) - rank(*b);
}

const char *path_join(Arena *arena, const char *folder, const char *path)
{
    if (*path == '/' || *path == '\0')
        return arena_copy(arena, *path ? path : folder);
    char *joined = arena_alloc(arena, strlen(folder) + strlen(path) + 2);
    if (!joined)
        return "";
    char *end = stpcpy(joined, folder);
    if (!ends_with(folder, "/"))
        *end++ = '/';
    stpcpy(end, path);
    return joined;
}

const char *path_parent(Arena *arena, const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash && slash > path ? arena_slice(arena, path, (size_t)(slash - path)) : "/";
}

const char *path_clean(Arena *arena, const char *path)
{
    char *clean = arena_alloc(arena, strlen(path) + 2);
    if (!clean)
        return "";
    size_t size = 0;
    while (*(path += strspn(path, "/"))) {
        size_t length = strcspn(path, "/");
        if (length == 2 && starts_with(path, "..")) {
            while (size > 0 && clean[--size] != '/')
                continue;
        } else if (length != 1 || *path != '.') {
            clean[size++] = '/';
            memcpy(clean + size, path, length);
            size += length;
        }
        path += length;
    }
    clean[size] = '\0';
    return size ? clean : "/";
}

const char *path_move(Arena *arena, const char *path, const char *from, const char *to)
{
    return path_join(arena, to, path_below(path, from));
}
