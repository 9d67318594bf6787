/*
 * The first line and the fields of an HTTP/1 message, found in place. libevent's HTTP cannot be
 * used for this: it takes a connection over and keeps whole bodies, where we pass bytes on.
 */
#pragma once

#include "base/util.h"

enum {
    HEAD_MAX_SIZE = 32 * 1024
};

typedef struct {
    const char *data;
    size_t size;
} Slice;

/* Ignores case. */
bool slice_is(Slice slice, const char *text);
bool slice_starts_with(Slice slice, const char *text);
/* Takes the next word off the front; it is empty if there is none. */
Slice slice_take_word(Slice *rest);
/* Takes a line off the front, without its end. Returns false if it has no end yet. */
bool slice_take_line(Slice *rest, Slice *line);
/* Leaves out the white space and empty lines that servers skip before a request. */
Slice slice_skip_space(Slice slice);

typedef struct {
    Slice words[3]; /* of the first line */
    bool more_words;
    Slice fields;
    size_t size; /* up to the body */
} Head;

typedef struct {
    Slice name;
    Slice value;
} Field;

typedef enum {
    HEAD_WHOLE,
    HEAD_PARTIAL,
    HEAD_BAD, /* too long, or such that two readers could see different fields in it */
} HeadState;

HeadState head_parse(Slice bytes, Head *out);
/* Start `rest` as a Head's `fields`. */
bool head_next_field(Slice *rest, Field *out);
/* Returns how many fields have this name, and gives the last one's value. */
size_t head_find(const Head *head, const char *name, Slice *value);
/* Cuts a request's absolute target in three. Returns false for any other form. */
bool head_split_url(const Head *head, Slice *scheme, Slice *authority, Slice *path);
