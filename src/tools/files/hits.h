/* Reads what ripgrep or grep prints with --null, as it comes and in bounded memory. */
#pragma once

#include "base/json.h"
#include "helper/builtin/pattern.h"

typedef enum {
    HITS_LINES,  /* PATH NUL NUMBER, then ":" for a match or "-" for context, TEXT LF */
    HITS_FILES,  /* PATH NUL */
    HITS_COUNTS, /* PATH NUL NUMBER LF */
} HitsForm;

enum {
    HIT_CHARACTERS = 500 /* of one line */
};

typedef struct {
    HitsForm form;
    size_t limit;
    size_t context;
    const char *prefix;    /* takes the place of a path's leading "./" */
    const Pattern *filter; /* for those paths; may be NULL */
    bool filter_excludes;

    json_t *found; /* an array, for the structured result */
    Buf text;      /* the same for the model */
    size_t count;  /* without lines of context */
    bool has_more;

    /* The parser's own. */
    Buf path;
    Buf rest;
    bool path_is_whole;
    json_int_t last_match_line;
} Hits;

/* Returns false once there is more than the limit allows. */
bool hits_take(void *context, const char *data, size_t size);
void hits_free(Hits *hits);
