#include "tools/files/image.h"

#include <strings.h>

#include "base/text.h"

ImageShrinker *image_shrinker;

typedef struct {
    uint32_t width;
    uint32_t height;
} Extent;

/* Past the end there are zeros, and an extent of zero is no image. */
static uint32_t number_at(const Buf *content, size_t at, size_t size, bool big_endian)
{
    uint32_t number = 0;
    for (size_t i = 0; i < size && at + size <= content->size; i++)
        number = number << 8 | (unsigned char)content->data[at + (big_endian ? i : size - 1 - i)];
    return number;
}

static bool has_at(const Buf *content, size_t at, const char *mark)
{
    return at + strlen(mark) <= content->size &&
           memcmp(content->data + at, mark, strlen(mark)) == 0;
}

/* One that is still being written, or was cut short, lacks its last chunk. */
static Extent png_extent(const Buf *content)
{
    if (!has_at(content, 12, "IHDR") || !memmem(content->data, content->size, "IEND", 4))
        return (Extent){0};
    return (Extent){number_at(content, 16, 4, true), number_at(content, 20, 4, true)};
}

static Extent gif_extent(const Buf *content)
{
    return (Extent){number_at(content, 6, 2, false), number_at(content, 8, 2, false)};
}

static uint32_t jpeg_marker(const Buf *content, size_t at)
{
    return has_at(content, at, "\xff") ? number_at(content, at + 1, 1, true) : 0;
}

static size_t jpeg_next(const Buf *content, size_t at)
{
    return at + (jpeg_marker(content, at) == 0xff ? 1 : 2 + number_at(content, at + 2, 2, true));
}

static Extent jpeg_extent(const Buf *content)
{
    uint32_t marker;
    for (size_t at = 2; (marker = jpeg_marker(content, at)); at = jpeg_next(content, at))
        if (marker >> 4 == 0xc && marker != 0xc4 && marker != 0xc8 && marker != 0xcc)
            return (Extent){number_at(content, at + 7, 2, true),
                            number_at(content, at + 5, 2, true)};
    return (Extent){0};
}

static Buf jpeg_exif(const Buf *content)
{
    uint32_t marker;
    for (size_t at = 2; (marker = jpeg_marker(content, at)); at = jpeg_next(content, at))
        if (marker == 0xe1 && has_at(content, at + 4, "Exif") &&
            jpeg_next(content, at) <= content->size)
            return (Buf){content->data + at, jpeg_next(content, at) - at};
    return (Buf){0};
}

static Extent webp_extent(const Buf *content)
{
    if (has_at(content, 8, "WEBPVP8X"))
        return (Extent){number_at(content, 24, 3, false) + 1, number_at(content, 27, 3, false) + 1};
    if (has_at(content, 8, "WEBPVP8L")) {
        uint32_t bits = number_at(content, 21, 4, false);
        return (Extent){(bits & 0x3fff) + 1, (bits >> 14 & 0x3fff) + 1};
    }
    if (has_at(content, 8, "WEBPVP8 "))
        return (Extent){number_at(content, 26, 2, false) & 0x3fff,
                        number_at(content, 28, 2, false) & 0x3fff};
    return (Extent){0};
}

static const struct {
    const char *mime_type;
    const char *start;
    Extent (*measure)(const Buf *content);
} formats[] = {
    {"image/png", "\x89PNG\r\n\x1a\n", png_extent},
    {"image/jpeg", "\xff\xd8\xff", jpeg_extent},
    {"image/gif", "GIF8", gif_extent},
    {"image/webp", "RIFF", webp_extent},
};

bool image_is_named(const char *path)
{
    static const char *const endings[] = {".png", ".jpg", ".jpeg", ".gif", ".webp"};
    const char *ending = strrchr(path, '.');
    for (size_t i = 0; ending && i < COUNT(endings); i++)
        if (strcasecmp(ending, endings[i]) == 0)
            return true;
    return false;
}

static size_t size_of_images(const json_t *reply)
{
    size_t encoded = 0;
    size_t index;
    json_t *block;
    json_array_foreach (json_object_get(reply, "content"), index, block)
        encoded += json_string_length(json_object_get(block, "data"));
    return encoded / 4 * 3;
}

static Image identify(const Buf *content)
{
    for (size_t i = 0; i < COUNT(formats); i++)
        if (has_at(content, 0, formats[i].start)) {
            Extent extent = formats[i].measure(content);
            return (Image){formats[i].mime_type, extent.width, extent.height, *content,
                           formats[i].measure == jpeg_extent ? jpeg_exif(content) : (Buf){0}};
        }
    return (Image){0};
}

static bool fits(const Image *image)
{
    return MAX(image->width, image->height) <= IMAGE_MAX_SIDE &&
           image->content.size <= IMAGE_MAX_SIZE;
}

static int make_fit(Image *image, const char *name, Buf *smaller, Error *err)
{
    Image original = *image;
    if (fits(image) || ((uint64_t)image->width * image->height <= ORIGINAL_MAX_PIXELS &&
                        image_shrinker && image_shrinker(image, smaller) && fits(image)))
        return 0;
    fail(err, "limit",
         "%s is too large to show, and could not be scaled down: %u by %u pixels, %zu bytes", name,
         original.width, original.height, original.content.size);
    return with_fix(err, "make a copy of at most %d pixels a side and %d bytes", IMAGE_MAX_SIDE,
                    IMAGE_MAX_SIZE);
}

/* A model that points at a place in the image needs to know the scale. */
static void note_scale(json_t *reply, json_t *entry, const Image *original, const Image *shown)
{
    if (shown->width == original->width && shown->height == original->height)
        return;
    json_object_set_new(entry, "original_width", json_integer(original->width));
    json_object_set_new(entry, "original_height", json_integer(original->height));
    json_array_append_new(
        json_object_get(reply, "content"),
        json_pack("{ss so}", "type", "text", "text",
                  json_sprintf("the next image is scaled down from %u by %u pixels to %u by %u",
                               original->width, original->height, shown->width, shown->height)));
}

/* The images of files come first. */
static bool is_attached_as_file(const json_t *reply, const json_t *images, const Image *image)
{
    AUTO_BUF Buf encoded = {0};
    size_t seen = 0;
    size_t index;
    json_t *block;
    json_array_foreach (json_object_get(reply, "content"), index, block) {
        const char *data = json_get_text(block, "data");
        if (!data || !json_get_text(json_array_get(images, seen++), "path"))
            continue;
        if (encoded.size == 0)
            base64_add(&encoded, image->content.data, image->content.size);
        if (same(data, buf_text(&encoded)))
            return true;
    }
    return false;
}

int image_attach(json_t *reply, const char *path, const Buf *content, Error *err)
{
    const char *name = path ?: "a figure";
    const Image original = identify(content);
    if (original.width == 0 || original.height == 0)
        return fail(err, "not_image", "%s is not a whole PNG, JPEG, GIF or WebP image", name);
    json_t *images = json_object_get(json_object_get(reply, "structuredContent"), "images");
    bool has_room = json_array_size(images) < IMAGES_MAX_COUNT;
    AUTO_BUF Buf smaller = {0};
    Image image = original;
    if (has_room && make_fit(&image, name, &smaller, err) < 0)
        return -1;
    if (!path && is_attached_as_file(reply, images, &image))
        return 0;
    if (!has_room || size_of_images(reply) + image.content.size > IMAGES_MAX_SIZE)
        return fail(err, "limit", "this reply has no room left for %s", name);
    json_t *entry =
        json_pack("{so ss si si}", "path", json_text(path), "mime_type", image.mime_type, "width",
                  (int)image.width, "height", (int)image.height);
    note_scale(reply, entry, &original, &image);
    json_array_append_new(images, entry);
    reply_add_image(reply, image.mime_type, image.content.data, image.content.size);
    return 0;
}
