/*
 * Writes a JSON object whose strings may be very large, such as a command's output. jansson would
 * hold each of them three times over. This encodes them piece by piece, from where they lie.
 */
#pragma once

#include "base/json.h"

/* Start it as {0}, or with a `flush`. A failure is remembered in `text.failed`. */
typedef struct {
    Buf text; /* what has not been flushed */
    /* Called when much has gathered. It may empty `text`, and returns false if it fails. */
    bool (*flush)(void *context, Buf *text);
    void *context;
    bool is_after_member;
} JsonWriter;

static inline void json_writer_free(JsonWriter *writer)
{
    buf_free(&writer->text);
}

#define AUTO_JSON_WRITER CLEANUP(json_writer_free)

/*
 * Begins an object with those members, and takes their reference; NULL stands for memory that ran
 * out. `key` is NULL for the outermost object.
 */
void json_write_open(JsonWriter *writer, const char *key, json_t *members);
void json_write_close(JsonWriter *writer);

/* Writes what json_add makes of json_text_sized. Returns false if the bytes are not all UTF-8. */
bool json_write_text(JsonWriter *writer, const char *key, const char *data, size_t size);
void json_write_base64(JsonWriter *writer, const char *key, const char *data, size_t size);
/* Writes the bytes as text, and also as base64 under `exact_key` if that loses any. */
void json_write_bytes(JsonWriter *writer, const char *key, const char *exact_key, const char *data,
                      size_t size);
