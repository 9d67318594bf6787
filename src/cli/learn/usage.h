/*
 * What a traced command has used. `hutch learn` works in this order:
 *
 *   trace.c       runs the command under ptrace, with a filter that stops it at the calls of...
 *   calls.c       ...which notes the paths that each of them names
 *   dials.c       ...and which turns its connections into network rules
 *   needs.c       holds the paths against a Plan, to see which it lacks
 *   rules.c       folds those into few rules
 *   propose.c     adds them, and repeats until the Plan lacks nothing
 */
#pragma once

#include "base/json.h"
#include "cli/learn/dials.h"

enum {
    USE_STAT = 1 << 0,
    USE_READ = 1 << 1, /* for a folder: listed */
    USE_WRITE = 1 << 2,
    USE_NAME = 1 << 3,    /* the name itself was made, removed or replaced */
    USE_CREATED = 1 << 4, /* it was not there before the command */
    USE_CONNECT = 1 << 5,
};

typedef struct {
    json_t *files; /* from an absolute path, spelled as the command did, to its USE_ bits */
    Dials dials;
    bool nests;
    bool has_32_bit;
} Usage;

/* For such an object, whose keys may be any bytes. */
static inline unsigned uses_of(const json_t *files, const char *path)
{
    return (unsigned)json_integer_value(json_object_get(files, path));
}

static inline void uses_add(json_t *files, const char *path, unsigned uses)
{
    json_object_set_new_nocheck(files, path, json_integer(uses_of(files, path) | uses));
}

static inline void usage_free(Usage *usage)
{
    json_decref(usage->files);
    dials_free(&usage->dials);
}
