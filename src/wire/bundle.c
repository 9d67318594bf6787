#include "wire/bundle.h"

#include <sys/stat.h>

void bundle_add(Buf *bundle, const char *path, const void *data, size_t size)
{
    size_t name_size = strlen(path) + 1;
    bundle->failed |= name_size > UINT16_MAX || size > UINT32_MAX;
    BundleHead head = {S_IFREG | 0666, (uint16_t)name_size, .nanoseconds = UTIME_NOW};
    buf_add(bundle, &head, sizeof head);
    buf_add(bundle, path, name_size);
    if (size > 0) {
        buf_add(bundle, &(uint32_t){(uint32_t)size}, sizeof(uint32_t));
        buf_add(bundle, data, size);
    }
    buf_add(bundle, &(uint32_t){0}, sizeof(uint32_t));
}

/* Steps over so many bytes, and copies them unless `copy` is NULL. */
static const char *take(Unpacker *in, void *copy, size_t size)
{
    in->failed |= size > (size_t)(in->end - in->at);
    const char *start = in->at;
    in->at += in->failed ? 0 : size;
    if (copy && !in->failed)
        memcpy(copy, start, size);
    return start;
}

bool bundle_next(Unpacker *in, BundleFile *file)
{
    if (in->at == in->end)
        return false;
    BundleHead head = {0};
    uint32_t size = 0;
    uint32_t more = 0;
    take(in, &head, sizeof head);
    file->path = take(in, NULL, head.name_size);
    take(in, &size, sizeof size);
    file->data = take(in, NULL, file->size = size);
    take(in, &more, size ? sizeof more : 0);
    in->failed =
        in->failed || more || !S_ISREG(head.mode) || !memchr(file->path, 0, head.name_size);
    return !in->failed;
}
