#include "tools/files/shrink.h"

#include <png.h>
#include <turbojpeg.h>
#include <webp/decode.h>
#include <webp/encode.h>

/* Before libjpeg-turbo 2.1, the scans of a progressive JPEG cannot be limited. */
#ifndef TJFLAG_LIMITSCANS
#define TJFLAG_LIMITSCANS 0
#endif

enum {
    JPEG_QUALITY = 85
};

/*
 * Pixels are held in a WebPPicture, since libwebp has the one scaler among these libraries. Each
 * is 32 bits of ARGB, which on a little-endian machine are the bytes B, G, R and A.
 */
_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the pixels are taken for BGRA");

static uint8_t *pixels_of(const WebPPicture *picture)
{
    return (uint8_t *)picture->argb;
}

static int row_size(const WebPPicture *picture)
{
    return 4 * picture->argb_stride;
}

static bool decode_png(const Buf *content, WebPPicture *picture)
{
    CLEANUP(png_image_free) png_image png = {.version = PNG_IMAGE_VERSION};
    if (!png_image_begin_read_from_memory(&png, content->data, content->size) ||
        png.width != (uint32_t)picture->width || png.height != (uint32_t)picture->height)
        return false;
    png.format = PNG_FORMAT_BGRA;
    png.flags |= PNG_IMAGE_FLAG_16BIT_sRGB;
    return png_image_finish_read(&png, NULL, pixels_of(picture), row_size(picture), NULL);
}

static void jpeg_release(tjhandle *handle)
{
    if (*handle)
        tjDestroy(*handle);
}

static bool decode_jpeg(const Buf *content, WebPPicture *picture)
{
    CLEANUP(jpeg_release) tjhandle jpeg = tjInitDecompress();
    if (!jpeg)
        return false;
    return tjDecompress2(jpeg, (const uint8_t *)content->data, content->size, pixels_of(picture),
                         picture->width, row_size(picture), picture->height, TJPF_BGRA,
                         TJFLAG_LIMITSCANS) == 0 ||
           tjGetErrorCode(jpeg) == TJERR_WARNING;
}

static bool decode_webp(const Buf *content, WebPPicture *picture)
{
    return WebPDecodeBGRAInto((const uint8_t *)content->data, content->size, pixels_of(picture),
                              (size_t)row_size(picture) * (size_t)picture->height,
                              row_size(picture)) != NULL;
}

/* Fails if it would be too large. */
static bool encode_png(const WebPPicture *picture, Buf *out)
{
    CLEANUP(png_image_free)
    png_image png = {.version = PNG_IMAGE_VERSION,
                     .width = (uint32_t)picture->width,
                     .height = (uint32_t)picture->height,
                     .format = PNG_FORMAT_BGRA};
    png_alloc_size_t size = IMAGE_MAX_SIZE;
    char *room = buf_room(out, size);
    if (!room || !png_image_write_to_memory(&png, room, &size, false, pixels_of(picture),
                                            row_size(picture), NULL))
        return false;
    buf_resize(out, size);
    return true;
}

/* `exif` is a segment of the original, which says which way is up. */
static bool encode_jpeg(WebPPicture *picture, Buf exif, Buf *out)
{
    const size_t start = 2; /* the marker that opens every JPEG */
    CLEANUP(jpeg_release) tjhandle jpeg = tjInitCompress();
    uint8_t *data = NULL;
    unsigned long size = 0;
    WebPBlendAlpha(picture, 0xffffff);
    bool is_done = jpeg && tjCompress2(jpeg, pixels_of(picture), picture->width, row_size(picture),
                                       picture->height, TJPF_BGRA, &data, &size, TJSAMP_420,
                                       JPEG_QUALITY, 0) == 0;
    if (is_done) {
        buf_add(out, data, start);
        buf_add(out, buf_text(&exif), exif.size);
        buf_add(out, data + start, size - start);
    }
    tjFree(data);
    return is_done && !out->failed;
}

static const struct {
    const char *mime_type;
    bool (*decode)(const Buf *content, WebPPicture *picture);
} decoders[] = {
    {"image/png", decode_png},
    {"image/jpeg", decode_jpeg},
    {"image/webp", decode_webp},
};

static bool decode(const Image *image, WebPPicture *picture)
{
    picture->use_argb = true;
    picture->width = (int)image->width;
    picture->height = (int)image->height;
    for (size_t i = 0; i < COUNT(decoders); i++)
        if (same(decoders[i].mime_type, image->mime_type) && WebPPictureAlloc(picture)) {
            /* A decoder may leave a part unwritten, which must not show an earlier call's data. */
            memset(picture->argb, 0, (size_t)row_size(picture) * (size_t)picture->height);
            return decoders[i].decode(&image->content, picture);
        }
    return false;
}

static int scaled(uint32_t side, uint32_t longest)
{
    return (int)MAX(((uint64_t)side * IMAGE_MAX_SIDE + longest / 2) / longest, 1);
}

bool image_shrink(Image *image, Buf *out)
{
    CLEANUP(WebPPictureFree) WebPPicture picture = {0};
    uint32_t longest = MAX(image->width, image->height);
    if (!WebPPictureInit(&picture) || !decode(image, &picture) ||
        (longest > IMAGE_MAX_SIDE && !WebPPictureRescale(&picture, scaled(image->width, longest),
                                                         scaled(image->height, longest))))
        return false;
    bool is_png = !same(image->mime_type, "image/jpeg") && encode_png(&picture, out);
    if (!is_png && !encode_jpeg(&picture, image->exif, out))
        return false;
    *image = (Image){is_png ? "image/png" : "image/jpeg", (uint32_t)picture.width,
                     (uint32_t)picture.height, *out};
    return true;
}
