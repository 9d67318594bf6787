/* What an OCI layout or the output of `docker save` says of an image. Nothing here opens a file. */
#pragma once

#include "base/arena.h"
#include "base/json.h"
#include "image/digest.h"

/* The processor, as images name it. */
#ifdef __aarch64__
#define IMAGE_ARCHITECTURE "arm64"
#else
#define IMAGE_ARCHITECTURE "amd64"
#endif

typedef struct {
    const char *path; /* relative, and without ".." */
    bool has_digest;
    Digest digest;
} Blob;

typedef struct {
    Blob blob;
    Digest diff_id; /* the digest of the archive once it is decompressed */
} LayerEntry;

typedef struct {
    Arena arena;
    Digest id; /* of its configuration */
    VEC(LayerEntry) layers;
    json_t *settings; /* see manifest_settings */
} Manifest;

typedef struct {
    /* Adds a file of at most IMAGE_MAX_RECORD bytes. A missing one has `errnum` ENOENT. */
    int (*read)(void *context, const char *path, Buf *out, Error *err);
    void *context;
} Documents;

/* `name` chooses between several images. Every document is held against its digest. */
int manifest_read(const Documents *documents, const char *name, Manifest *out, Error *err);
void manifest_free(Manifest *manifest);

#define AUTO_MANIFEST CLEANUP(manifest_free)

/* A record's "env", "workdir", "user" and so on, from a configuration, which may be NULL. */
json_t *manifest_settings(const json_t *configuration, Error *err);
