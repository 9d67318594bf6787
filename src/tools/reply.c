#include "tools/reply.h"

#include "base/text.h"
#include "wire/value.h"

/* Clients in C, and some databases that keep conversations, choke on a NUL in a text. */
static json_t *text_block(const Buf *text)
{
    AUTO_BUF Buf shown = {0};
    const char *end = buf_text(text) + text->size;
    for (const char *at = buf_text(text); at < end; at += strlen(at) + 1) {
        buf_puts(&shown, at);
        if (at + strlen(at) < end)
            buf_puts(&shown, "\u2400");
    }
    if (text->failed || shown.failed)
        return NULL;
    return json_pack("{ss so}", "type", "text", "text", json_text(buf_text(&shown)));
}

json_t *reply_new(const Buf *text, json_t *structured)
{
    return json_pack("{s[o] so* sb}", "content", text_block(text), "structuredContent", structured,
                     "isError", false);
}

json_t *reply_from_error(const Error *err)
{
    AUTO_BUF Buf text = {0};
    buf_printf(&text, "error: %s", err->message);
    if (err->fix[0])
        buf_printf(&text, "\nfix: %s", err->fix);
    json_t *reply = reply_new(&text, json_pack("{so}", "error", json_from_error(err)));
    reply_set_failed(reply);
    return reply;
}

json_t *reply_to_text(json_t *reply)
{
    AUTO_BUF Buf text = {0};
    json_add(&text, reply, false);
    json_decref(reply);
    return json_raw(&text);
}

void reply_add_image(json_t *reply, const char *mime_type, const void *data, size_t size)
{
    AUTO_BUF Buf encoded = {0};
    base64_add(&encoded, data, size);
    if (!encoded.failed)
        json_array_append_new(json_object_get(reply, "content"),
                              json_pack("{ss ss ss}", "type", "image", "mimeType", mime_type,
                                        "data", buf_text(&encoded)));
}

void reply_set_failed(json_t *reply)
{
    json_object_set_new(reply, "isError", json_true());
}

bool reply_is_failed(const json_t *reply)
{
    return !reply || json_get_flag(reply, "isError");
}

void reply_add_text_to(Buf *out, const json_t *reply)
{
    size_t start = out->size;
    size_t index;
    json_t *block;
    json_array_foreach (json_object_get(reply, "content"), index, block) {
        const char *text = json_get_text(block, "text");
        if (text)
            buf_printf(out, "%s%s", out->size > start ? "\n" : "", text);
    }
}
