/*
 * Which files of the workdir a call made or changed, found by their change times.
 *
 * The search is bounded, whatever the size of the tree. It goes through a descriptor that was
 * opened inside, so it sees the sandbox's mounts; it follows no link and opens no file.
 */
#pragma once

#include <time.h>

#include "tools/parts.h"

typedef struct {
    const char *path; /* relative to the workdir */
    struct timespec changed;
    off_t size;
} ChangedFile;

typedef VEC(ChangedFile) ChangedFiles;

typedef struct {
    Arena arena;
    int folder; /* the Toolbox's; -1 if there is none */
    struct timespec since;
    ChangedFiles earlier; /* changed before the call, but within the same tick of the clock */
    ChangedFiles files;   /* sorted */
    bool incomplete;
} ChangeSearch;

/* Before the command starts, and after it has ended. */
void change_search_begin(ChangeSearch *search, Toolbox *toolbox);
void change_search_end(ChangeSearch *search);
void change_search_free(ChangeSearch *search);

#define AUTO_CHANGE_SEARCH CLEANUP(change_search_free)
