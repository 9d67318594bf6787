/* Putting a parcel's files in place inside, and packing others. See wire/parcel.h. */
#pragma once

#include "wire/parcel.h"

/*
 * Makes `folder` and the files, whose relative paths start there. On failure it returns -1 with
 * errno set, and has written the path to stderr. It may be called after vfork.
 */
int parcel_unpack(const char *folder, Unpacker parcel);

#define BUILTIN_PARCEL_PUT "parcel.put"
#define BUILTIN_PARCEL_GET "parcel.get"
#define BUILTIN_PARCEL_GET_TREE "parcel.get_tree"

/* FOLDER: unpacks the parcel on stdin. */
int builtin_parcel_put(const char *const *argv);
/*
 * BYTES PATH...: packs to stdout those that are readable regular files, up to BYTES of content in
 * all. It names on stderr the first that did not fit, and then ends with EFBIG.
 */
int builtin_parcel_get(const char *const *argv);
/* BYTES FOLDER: the same for all files beneath a folder. */
int builtin_parcel_get_tree(const char *const *argv);
