/*
 * The folder `images` in the state folder, for those who change it. docs/architecture.md has the
 * format.
 *
 * Whatever is unfinished lies in a draft: a folder that is locked while its process lives. A layer
 * and then a name appear by rename, so a process that is killed leaves a whole image or none.
 */
#pragma once

#include "policy/image/record.h"

#define NAMES_AREA "names"
#define LAYERS_AREA "layers"
#define DRAFTS_AREA "drafts"

typedef struct {
    Arena arena;
    const char *state; /* like the other paths, it has no link in it */
    const char *path;
    int folder;
    const char *draft; /* the path of this process's, once it has one */
    int draft_lock;
    size_t draft_entries;
} Images;

/* Returns 0 if there is no store and `may_make` is false, and else 1. Close it in any case. */
int images_open(Images *images, bool may_make, Error *err);
/* Deletes its draft. */
void images_close(Images *images);

#define AUTO_IMAGES CLEANUP(images_close)

/* The path for a draft that does not exist yet. */
const char *images_new_draft_name(Images *images);
/* A path in the draft at which there is nothing yet. */
const char *images_draft_path(Images *images, Error *err);
/* The same, made as an empty folder. */
const char *images_draft_folder(Images *images, Error *err);

/* Held for moments: to give a name, to start a draft, and to judge what is unused. */
int images_lock(const Images *images, Error *err);
/* Waits for others who fetch this name, so that its layers are downloaded once. */
int images_lock_name(const Images *images, const char *name, Error *err);

int image_check_name(const char *name, Error *err);
/* With ":latest", if it has neither a tag nor a digest. */
const char *image_full_name(Arena *arena, const char *name);

/* Gives the record's "name" to it. The caller holds its layers, so that none is collected. */
int images_publish(Images *images, const json_t *record, Error *err);
/* Removes the name alone. The error is "no_image" if there is none. */
int images_forget(Images *images, const char *name, Error *err);
/* The records, by name. One that cannot be read is {"name", "error"}. */
json_t *images_list(const Images *images, Error *err);
/* NULL with `errnum` ENOENT if there is no such file. */
json_t *images_read_record(int folder, const char *file, Error *err);

/* Deletes the drafts of processes that have ended. */
int images_sweep(Images *images, Error *err);
/* Also deletes the layers that no image, workspace or process uses, and returns how many. */
int images_collect(Images *images, Error *err);
/* tree_remove, also where files belong to subordinate ids. */
int images_remove_tree(const char *path, Error *err);
