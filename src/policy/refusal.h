/*
 * Whether the view explains why a command failed over a path, and which flag would mend that.
 *
 * A model reads the answer, so it rests only on what commands can see for themselves. It is the
 * same for a file that is hidden and for one that the host does not have.
 */
#pragma once

#include "base/arena.h"
#include "base/buf.h"
#include "wire/mount.h"

typedef enum {
    NEED_READ,
    NEED_WRITE,
    NEED_FOLDER, /* to make one */
} PathNeed;

typedef struct {
    const char *target;
    const char *reason; /* a sentence that names the target */
    const char *fix;
} Refusal;

/* Adds what refusal_find needs of these entries, for mounts_unpack. */
void mounts_pack(Buf *out, const Mounts *mounts);
/* The strings stay in `data`. */
void mounts_unpack(const char *data, size_t size, Mounts *out);

/* Whether --gpu is the flag for it. */
bool path_is_gpu(const char *path);

/* Takes an absolute path inside. Returns false if the view is not to blame, or no flag helps. */
bool refusal_find(Arena *arena, const Mounts *mounts, const char *path, PathNeed need,
                  Refusal *out);
