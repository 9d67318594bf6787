#include "base/pack.h"

void pack_number(Buf *out, uint64_t number)
{
    buf_add(out, &number, sizeof number);
}

void pack_bytes(Buf *out, const void *data, size_t size)
{
    pack_number(out, size);
    buf_add(out, data, size);
}

void pack_text(Buf *out, const char *text)
{
    pack_bytes(out, text ?: "", text ? strlen(text) + 1 : 0);
}

void pack_texts(Buf *out, const Strings *texts)
{
    pack_number(out, texts->count);
    vec_each (text, texts)
        pack_text(out, *text);
}

Unpacker unpack_start(const Buf *body)
{
    return (Unpacker){.at = buf_text(body), .end = buf_text(body) + body->size};
}

static const char *take(Unpacker *in, uint64_t size)
{
    in->failed |= size > (uint64_t)(in->end - in->at);
    if (in->failed)
        return NULL;
    in->at += size;
    return in->at - size;
}

uint64_t unpack_number(Unpacker *in)
{
    uint64_t number = 0;
    const char *bytes = take(in, sizeof number);
    if (bytes)
        memcpy(&number, bytes, sizeof number);
    return number;
}

void unpack_bytes(Unpacker *in, void *data, size_t size)
{
    in->failed |= unpack_number(in) != size;
    const char *bytes = take(in, size);
    if (bytes)
        memcpy(data, bytes, size);
    else
        memset(data, 0, size);
}

const char *unpack_span(Unpacker *in, size_t *size)
{
    uint64_t claimed = unpack_number(in);
    const char *bytes = take(in, claimed);
    *size = bytes ? claimed : 0;
    return bytes ?: "";
}

void unpack_buf(Unpacker *in, Buf *out)
{
    size_t size;
    const char *bytes = unpack_span(in, &size);
    if (size)
        buf_add(out, bytes, size);
    in->failed |= out->failed;
}

const char *unpack_text(Unpacker *in)
{
    uint64_t size = unpack_number(in);
    const char *text = take(in, size);
    if (!text || size == 0)
        return NULL;
    in->failed = text[size - 1] != '\0';
    return in->failed ? NULL : text;
}

void unpack_texts(Unpacker *in, Strings *texts)
{
    for (uint64_t left = unpack_number(in); left > 0 && !in->failed; left--) {
        const char *text = unpack_text(in);
        in->failed |= !text || !vec_push(texts, text);
    }
    if (vec_push(texts, NULL))
        texts->count--;
    else
        in->failed = true;
}
