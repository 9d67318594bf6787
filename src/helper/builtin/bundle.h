/* Putting a bundle's files in place inside, and packing others. See wire/bundle.h. */
#pragma once

#include "wire/bundle.h"

/*
 * Makes `folder` and the files, whose relative paths start there. On failure it returns -1 with
 * errno set, and has written the path to stderr. It may be called after vfork.
 */
int bundle_unpack(const char *folder, Unpacker bundle);

#define BUILTIN_BUNDLE_PUT "bundle.put"
#define BUILTIN_BUNDLE_GET "bundle.get"

/* FOLDER: unpacks the bundle on STREAM_FD. */
int builtin_bundle_put(const char *const *argv);
/*
 * BYTES PATH...: sends those that are readable regular files, up to BYTES of content in
 * all. It names on stderr the first that did not fit, and then ends with EFBIG.
 */
int builtin_bundle_get(const char *const *argv);
