#include "helper/builtin/envd.h"

#include <linux/limits.h>
#include <sys/xattr.h>

#include "base/arena.h"
#include "base/pack.h"

#define LABEL_PREFIX "user.e2b."

/* The names of the attributes that are labels. */
static void list_labels(const char *path, Arena *arena, Strings *names)
{
    static char all[XATTR_LIST_MAX];
    ssize_t size = llistxattr(path, all, sizeof all);
    for (ssize_t at = 0; at < size; at += (ssize_t)strlen(all + at) + 1)
        if (starts_with(all + at, LABEL_PREFIX))
            vec_push(names, arena_copy(arena, all + at));
}

void pack_labels(Buf *out, const char *path)
{
    AUTO_ARENA Arena arena = {0};
    AUTO_VEC Strings names = {0};
    AUTO_VEC Strings pairs = {0};
    list_labels(path, &arena, &names);
    vec_each (name, &names) {
        static char value[XATTR_SIZE_MAX];
        ssize_t size = lgetxattr(path, *name, value, sizeof value);
        if (size >= 0 && vec_push(&pairs, *name + strlen(LABEL_PREFIX)))
            vec_push(&pairs, arena_slice(&arena, value, (size_t)size));
    }
    pack_texts(out, &pairs);
}

int builtin_label(const char *const *argv)
{
    AUTO_ARENA Arena arena = {0};
    AUTO_VEC Strings old = {0};
    AUTO_FREE char *path = realpath(argv[1], NULL);
    if (!path)
        return errno;
    list_labels(path, &arena, &old);
    vec_each (name, &old)
        best_effort(removexattr(path, *name));
    for (const char *const *pair = argv + 2; pair[0] && pair[1]; pair += 2) {
        const char *name = arena_printf(&arena, LABEL_PREFIX "%s", pair[0]);
        if (setxattr(path, name, pair[1], strlen(pair[1]), 0) < 0)
            return errno;
    }
    return 0;
}
