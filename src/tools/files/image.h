/*
 * Images for a model. A provider refuses a whole conversation for one that is too large or is not
 * what it claims to be, so the type comes from the content and the limits are the common ones.
 */
#pragma once

#include "tools/reply.h"

enum {
    IMAGE_MAX_SIZE = 15 * MIB / 4, /* 5 MiB in base64 */
    IMAGE_MAX_SIDE = 2000,         /* pixels */
    IMAGES_MAX_COUNT = 8,          /* in one reply */
    IMAGES_MAX_SIZE = 6 * MIB,     /* together; some clients hang up on a message of 10 MiB */
    /* Of an image that is to be scaled down. */
    ORIGINAL_MAX_SIZE = 32 * MIB,
    ORIGINAL_MAX_PIXELS = 8192 * 8192,
};

/* It borrows its bytes. */
typedef struct {
    const char *mime_type;
    uint32_t width;
    uint32_t height;
    Buf content;
    Buf exif; /* of a JPEG: that segment, if it has one */
} Image;

/* Replaces the Image by one within the limits, whose bytes it puts in `out`. */
typedef bool ImageShrinker(Image *image, Buf *out);
/* hutch-tools sets it, so that no other program links the libraries. */
extern ImageShrinker *image_shrinker;

/* Whether the name ends like that of a PNG, JPEG, GIF or WebP file. */
bool image_is_named(const char *path);

/*
 * Adds it to the content, and {"path", "mime_type", "width", "height"} to the array "images" of the
 * structured result; one that was scaled down also has "original_width" and "original_height".
 * `path` may be NULL. The error is "not_image" or "limit".
 */
int image_attach(json_t *reply, const char *path, const Buf *content, Error *err);
