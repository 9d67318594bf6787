/*
 * A JSON value that has been parsed already: for each node a type, and then its number, bytes or
 * children. Reading it takes no grammar, so it can come from a process that is not trusted.
 * Strings are any bytes; jansson refuses to write one that is not UTF-8.
 */
#pragma once

#include "base/json.h"
#include "base/pack.h"

void pack_value(Buf *out, const json_t *value);
/* NULL at damage, and past jansson's depth or JSON_MAX_COST. */
json_t *unpack_value(Unpacker *in);

/* A string of any bytes, which is only for packing. */
static inline json_t *json_raw(const Buf *bytes)
{
    return bytes->failed ? NULL : json_stringn_nocheck(buf_text(bytes), bytes->size);
}

/* The bytes of a string, borrowed and read-only. Empty for any other value. */
static inline Buf json_view(const json_t *string)
{
    return (Buf){.data = (char *)json_string_value(string), .size = json_string_length(string)};
}
