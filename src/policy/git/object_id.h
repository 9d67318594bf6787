/* The hash by which git names an object. */
#pragma once

#include <sys/stat.h>

#include "base/buf.h"

enum {
    ID_SHA1 = 40, /* hexadecimal digits */
    ID_MAX = 64,  /* of SHA-256 */
};

typedef struct {
    char text[ID_MAX + 1];
} ObjectId;

/* `type` is "blob", "tree", "commit" or "tag". `digits` chooses the hash. */
ObjectId object_id(const char *type, const Buf *content, size_t digits);

/* The mode that git records for a regular file or a symbolic link. */
static inline unsigned git_mode(mode_t mode)
{
    return S_ISLNK(mode) ? 0120000 : mode & S_IXUSR ? 0100755 : 0100644;
}
