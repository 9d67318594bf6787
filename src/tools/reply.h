/*
 * What a tool gives back, in the shape of MCP's CallToolResult:
 *
 *     {"content": [{"type": "text", "text": ...}, {"type": "image", "mimeType": ..., "data": ...}],
 *      "structuredContent": {...}, "isError": false}
 *
 * `content` is for the model, `structuredContent` for programs; each is complete by itself, but
 * for the bytes of images. All of these take a NULL reply, which is what no memory leaves.
 */
#pragma once

#include "base/json.h"

/* Takes `structured`, which may be NULL. The text may be any bytes. */
json_t *reply_new(const Buf *text, json_t *structured);
/* A failure of the tool itself. The structured result is {"error": {"code", "message", "fix"}}. */
json_t *reply_from_error(const Error *err);

/* The reply's JSON text as a string, which is how hutch-tools hands it over. Takes the reply. */
json_t *reply_to_text(json_t *reply);

void reply_add_image(json_t *reply, const char *mime_type, const void *data, size_t size);
void reply_set_failed(json_t *reply);
bool reply_is_failed(const json_t *reply);
/* Adds every block of text, with a line break between two. */
void reply_add_text_to(Buf *out, const json_t *reply);
