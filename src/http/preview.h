/*
 * A look at a request's head as it arrives. libevent 2.1 shows a request only once it has buffered
 * the whole body, which is too late to refuse one. What is seen here decides only how much may be
 * buffered: access is decided afterwards, by the headers that libevent has parsed.
 */
#pragma once

#include "http/token.h"

enum {
    HEAD_MAX_SIZE = 16 * KIB,
};

/* Start it as {0}. */
typedef struct {
    size_t size; /* of the head so far */
    bool is_whole;
    bool has_token;
    bool is_chunked;
    uint64_t length; /* of the body, as declared */

    char line[1024]; /* the start of the line that has not ended yet */
    size_t line_size;
} Preview;

/* Takes the next bytes of the connection, and ignores those after the head. */
void preview_feed(Preview *preview, const HttpToken *token, const char *data, size_t size);
