/* Reading what the store of images says of one image. docs/architecture.md has the format. */
#pragma once

#include "base/arena.h"
#include "base/json.h"

#define IMAGES_FOLDER "images" /* in the state folder */
#define IMAGE_NAMES IMAGES_FOLDER "/names"
#define IMAGE_LAYERS IMAGES_FOLDER "/layers"
/* In a layer's folder. */
#define IMAGE_LAYER_ROOT "root"
#define IMAGE_LAYER_OWNERS "owners"
#define IMAGE_LAYER_OWNED "owned-" /* followed by the first subordinate uid and gid */
/* In a workspace's folder: the record of its image, as it was when the workspace was made. */
#define IMAGE_PINNED "image.json"

enum {
    IMAGE_FORMAT = 1,
    IMAGE_MAX_LAYERS = 127,
    IMAGE_MAX_RECORD = 4 * MIB,
};

/* All of it lies in an Arena. */
typedef struct Image {
    const char *name;
    const char *id;
    const char **layers; /* the names of their folders, the lowest first */
    size_t layer_count;
    const char **env;    /* NAME=VALUE, ended by NULL */
    const char *workdir; /* clean; "/" if the image names none */
    const char *user;    /* NULL if the image names none */
} Image;

/* The file in IMAGE_NAMES for exactly this name. */
const char *image_file_name(Arena *arena, const char *name);
/* A name without a tag also stands for NAME:latest. The error is "no_image" if there is none. */
json_t *image_find(const char *state, const char *name, Error *err);
/* A record by its path. A missing file is a failure with the errno ENOENT. */
json_t *image_load(int folder, const char *path, Error *err);
/* The error is "damaged" if the record cannot be understood. */
int image_read(const json_t *record, Arena *arena, Image *out, Error *err);
