/* Which files of the workdir were made, changed or moved while a tool's command ran. */
#pragma once

#include "tools/changed/tracker.h"
#include "tools/parts.h"

typedef struct {
    Tracker *tracker; /* NULL if there is none, and after the end */
    Span span;        /* at the end its files are sorted by path, and few enough for a reply */
} ChangeSearch;

/* Before the command starts, and after it has ended. */
void change_search_begin(ChangeSearch *search, Toolbox *toolbox);
void change_search_end(ChangeSearch *search);
void change_search_free(ChangeSearch *search);

#define AUTO_CHANGE_SEARCH CLEANUP(change_search_free)
