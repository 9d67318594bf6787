/* Files by the handful, in one run of bytes: each is a path and its content. */
#pragma once

#include "base/pack.h"

typedef struct {
    const char *path;
    const char *data;
    size_t size;
} ParcelFile;

static inline void parcel_add(Buf *parcel, const char *path, const void *data, size_t size)
{
    pack_text(parcel, path);
    pack_bytes(parcel, data, size);
}

/* The file points into the parcel. False at the end, and at damage, which sets `failed`. */
static inline bool parcel_next(Unpacker *in, ParcelFile *file)
{
    if (in->at == in->end)
        return false;
    file->path = unpack_text(in);
    file->data = unpack_span(in, &file->size);
    in->failed |= !file->path;
    return file->path && !in->failed;
}
