/*
 * The one format in which files cross the walls, for copies and for jobs. An entry is a BundleHead,
 * a name with its NUL, and then
 *
 *     for a file      its content, in the pieces of wire/stream.h
 *     for a link      its text
 *     for a folder    its entries, and a head of zeros
 *
 * helper/builtin/transfer.h streams trees in it. The functions here are for a list of files in
 * memory, each of which is one piece and may have a whole path for its name.
 */
#pragma once

#include "base/pack.h"

typedef struct {
    uint32_t mode;
    uint16_t name_size;
    uint16_t text_size; /* of a link */
    int64_t seconds;
    int64_t nanoseconds;
} BundleHead;

typedef struct {
    const char *path;
    const char *data;
    size_t size;
} BundleFile;

void bundle_add(Buf *bundle, const char *path, const void *data, size_t size);
/* The file points into the bundle. False at the end, and at damage, which sets `failed`. */
bool bundle_next(Unpacker *in, BundleFile *file);
