/*
 * Turning a tar stream into a layer that overlayfs reads. This parses a stranger's bytes, and so
 * runs only in a worker's sandbox. It follows no link all the same.
 */
#pragma once

#include <archive.h>

#include "policy/image/record.h"

/* How a tar layer says that a name of the layers below is gone, or that all in a folder are. */
#define TAR_WHITEOUT ".wh."
#define TAR_OPAQUE ".wh..wh..opq"

typedef struct {
    uint64_t bytes;
    uint64_t files;
} Amount;

typedef struct {
    int folder;    /* empty; it gets "root", and "owners" if anything is not 0:0 */
    int layers;    /* the store's folder of layers */
    Strings lower; /* those in it that lie below this one, bottom first */
    Amount limit;

    Amount used;
    bool uses_lower; /* a hard link led to a file of theirs, which has been copied */
} Unpacking;

/* The error is "too_large" past a limit, and "bad_layer" for what a layer may not hold. */
int unpack(int input, Unpacking *unpacking, Error *err);
/* Undoes gzip, zstd, xz or bzip2. Anything else passes as it is. */
int decompress(int input, int output, Error *err);

bool folder_is_opaque(int folder);
/* Opens the regular file that the lower layers, taken together, have at a path. -1 with errno. */
int lower_open(const Unpacking *unpacking, const char *path);

static inline void reader_release(struct archive **reader)
{
    archive_read_free(*reader);
}

#define AUTO_READER CLEANUP(reader_release)

static inline const char *archive_problem(struct archive *archive)
{
    return archive_error_string(archive) ?: "the data is damaged";
}
