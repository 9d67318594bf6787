/* The words that may stand for a placeholder. Finding them starts and changes nothing. */
#pragma once

#include "cli/cli.h"

typedef struct {
    const char *workspace; /* the one that the line names, or NULL */
    const char *kind;      /* the answer's first line */
    bool takes_runs;       /* a NAME may be that of a `hutch run` or `hutch mcp` */
    Buf lines;
    Arena arena;
} Candidates;

/* Leaves out a word that a shell would need quoted. The description may be NULL. */
void candidates_add(Candidates *candidates, const char *word, const char *description);
/* For a placeholder of the help, such as NAME, DIR or none|host. */
void candidates_add_for(Candidates *candidates, const char *placeholder);
void candidates_free(Candidates *candidates);
