/*
 * Replacing secrets in a stream. How the stream is cut into pieces does not change the result.
 *
 * The end of a piece is held back if it has the form of a secret's start, whether it is one or not.
 * The client sees where the pieces end. If only a true start were held, it could have a server send
 * its guesses back, and so learn the secret one character at a time.
 */
#pragma once

#include "base/vec.h"
#include "net/relay/message.h"

typedef struct {
    Slice text;
    Slice replacement;
    size_t shown;     /* how much of the text's start the replacement has too, such as "ghp_" */
    bool is_token;    /* it has only letters, digits and the marks that are usual in keys */
    const char *next; /* within one call: where it is next found */
} Pattern;

/* Start it as {0}. */
typedef struct {
    Arena arena;
    VEC(Pattern) patterns;
    bool changes_size; /* some replacement is longer or shorter than what it replaces */
    bool keeps_size;   /* set this to have those cut, or filled up with stars */
    Buf held;          /* the end of what has come, which may be the start of a secret */
} Scrubber;

/* Copies both. */
void scrubber_add(Scrubber *scrubber, Slice text, Slice replacement);
/* Adds the value as it is, in base64, percent-encoded, and as JSON escapes it. */
void scrubber_add_secret(Scrubber *scrubber, const char *value, const char *placeholder);
/* Whether memory ran out, so that nothing may be passed on. */
bool scrubber_failed(const Scrubber *scrubber);
/* With `is_last`, it holds nothing back. */
void scrubber_run(Scrubber *scrubber, Slice piece, bool is_last, Buf *out);
/* Leaves it as {0}. */
void scrubber_free(Scrubber *scrubber);
