/*
 * All that reads an archive runs in a sandbox, as a second hutch-image:
 *
 *     blob ──▶ worker: decompress ──▶ the host hashes ──▶ worker: unpack ──▶ a new folder
 *
 * The host sees the very bytes that are unpacked. So a layer that takes a worker over cannot get
 * itself stored under the digest of another.
 */
#pragma once

#include "image/digest.h"
#include "image/unpack.h"

/* The first argument of a worker. */
#define WORKER_FLAG "--worker"

typedef struct {
    const char
        *folder; /* empty, and all that a worker can write. What it then holds is untrusted. */
    const char *layers;
    const Strings *lower;
    Amount limit; /* as in Unpacking */

    Amount used;
    bool uses_lower;
    Digest diff_id;
} LayerJob;

/* `input` is a file or a pipe with a tar archive, which may be compressed. */
int workers_unpack(int input, LayerJob *job, Error *err);

/* Takes the words after WORKER_FLAG, and returns the exit status. */
int worker_main(char **words);
