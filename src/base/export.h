/* How a function of the public API hands over the outcome of the one that it translates. */
#pragma once

#include "base/json.h"

/* Refuses what is not `known`, so that a later release can give those bits a meaning. */
static inline int check_flags(unsigned flags, unsigned known, Error *err)
{
    return flags & ~known ? fail(err, "usage", "unknown flags: %#x", flags & ~known) : 0;
}

/* Only -1 is a failure, since HUTCH_AGAIN is negative too. */
static inline ssize_t export_count(ssize_t count, const Error *err, Error **out)
{
    return count == -1 ? error_export(err, out) : count;
}

static inline int export_status(int status, const Error *err, Error **out)
{
    return (int)export_count(status, err, out);
}

static inline void *export_pointer(void *pointer, const Error *err, Error **out)
{
    if (!pointer)
        error_export(err, out);
    return pointer;
}

/* Empties the Buf. */
static inline char *export_text(Buf *text, Error *err, Error **out)
{
    char *taken = buf_take(text);
    if (!taken)
        fail_memory(err);
    return export_pointer(taken, err, out);
}

/* Takes the value, which is NULL if `err` has been filled in. */
static inline char *export_json(json_t *value, Error *err, Error **out)
{
    if (!value)
        return export_pointer(NULL, err, out);
    AUTO_BUF Buf text = {0};
    json_add(&text, value, false);
    json_decref(value);
    return export_text(&text, err, out);
}
