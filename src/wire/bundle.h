/* Files by the handful, in one run of bytes: each is a path and its content. */
#pragma once

#include "base/pack.h"

typedef struct {
    const char *path;
    const char *data;
    size_t size;
} BundleFile;

static inline void bundle_add(Buf *bundle, const char *path, const void *data, size_t size)
{
    pack_text(bundle, path);
    pack_bytes(bundle, data, size);
}

/* The file points into the bundle. False at the end, and at damage, which sets `failed`. */
static inline bool bundle_next(Unpacker *in, BundleFile *file)
{
    if (in->at == in->end)
        return false;
    file->path = unpack_text(in);
    file->data = unpack_span(in, &file->size);
    in->failed |= !file->path;
    return file->path && !in->failed;
}
