/*
 * Exact replacement in a text whose lines may end in LF, CRLF or both.
 *
 * A model sees lines without their CR, so a line feed in `old` matches either ending, and `new`
 * gets the ending of the line where the match starts. If `old` holds a CR, both are taken as is.
 */
#pragma once

#include "base/buf.h"
#include "base/error.h"

typedef struct {
    const char *old;
    const char *new;
    bool all;
    size_t most_size; /* of the result */
    bool is_opaque;   /* the text is in an unknown encoding, of which only ASCII is understood */

    size_t count;      /* out: how many were replaced */
    size_t first_line; /* out */
} Replacement;

/* The error is "no_match", "not_unique", "encoding" or "limit". */
int replace_text(Buf *out, const Buf *text, Replacement *replacement, Error *err);
