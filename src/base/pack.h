/* The body of a frame: numbers, strings and plain structures, in the order that both ends know. */
#pragma once

#include "base/buf.h"
#include "base/vec.h"

void pack_number(Buf *out, uint64_t number);
void pack_bytes(Buf *out, const void *data, size_t size);
/* NULL arrives as NULL. */
void pack_text(Buf *out, const char *text);
void pack_texts(Buf *out, const Strings *texts);

/* Reading past the end sets `failed` and gives zeros, so a caller checks once. */
typedef struct {
    const char *at;
    const char *end;
    bool failed;
} Unpacker;

Unpacker unpack_start(const Buf *body);
uint64_t unpack_number(Unpacker *in);
/* `size` must be what was packed. */
void unpack_bytes(Unpacker *in, void *data, size_t size);
/* Adds what pack_bytes packed, of any size. */
void unpack_buf(Unpacker *in, Buf *out);
/* The same, left where it is in the body. So are the strings below. */
const char *unpack_span(Unpacker *in, size_t *size);
const char *unpack_text(Unpacker *in);
/* Also stores a NULL after the last, which `count` leaves out. */
void unpack_texts(Unpacker *in, Strings *texts);
