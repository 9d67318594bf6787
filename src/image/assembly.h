/* A new image, put together layer by layer from the bottom. */
#pragma once

#include "image/digest.h"
#include "image/store.h"
#include "image/unpack.h"

typedef struct {
    Images *images;
    Amount limit; /* on what is unpacked for it */
    Amount used;
    Strings layers;  /* their names in the store */
    VEC(int) locks;  /* on each, so that none is collected before the image has its name */
    json_t *blobs;   /* the digests of the compressed layers that need not be downloaded again */
    json_t *aliases; /* from the digests of exported layers to their names in the store; or NULL */
    void (*on_unpack)(size_t number, size_t count); /* may be NULL */
} Assembly;

void assembly_free(Assembly *assembly);

#define AUTO_ASSEMBLY CLEANUP(assembly_free)

/* An archive that has been unpacked into the draft. */
typedef struct {
    const char *folder;
    const char *root;
    Digest diff_id;
    Amount size;
    bool uses_lower;
} NewLayer;

/* Adds nothing to the image yet, and counts nothing. `input` is as for workers_unpack. */
int assembly_unpack(Assembly *assembly, int input, NewLayer *out, Error *err);
int assembly_add(Assembly *assembly, const NewLayer *layer, Error *err);
/* Adds a layer if the store has it, and says whether it did. */
int assembly_add_stored(Assembly *assembly, const Digest *diff_id, Error *err);
/* Adds all the layers of a stored image. */
int assembly_add_image(Assembly *assembly, const json_t *record, Error *err);

/*
 * Gives it a name, and returns its record. `settings` has the record's "env", "workdir" and so on.
 * Without an `id` it gets one from its layers and settings.
 */
json_t *assembly_publish(Assembly *assembly, const char *name, const Digest *id,
                         const json_t *settings, Error *err);
