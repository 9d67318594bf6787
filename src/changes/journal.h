/*
 * What an apply leaves on the host while it works, written down beforehand so that the next command
 * can tidy up after a kill. The changes themselves need no journal: they stay in the layers until
 * all are in place, and those that are in place are no longer changes.
 */
#pragma once

#include "changes/stack.h"

/* A folder on the host that apply writes to or makes. Meanwhile its owner has all rights. */
typedef struct {
    const char *path;
    int before; /* its permissions, or -1 if it is no folder */
    int after;
} JournalFolder;

typedef struct {
    Token token;
    VEC(JournalFolder) folders; /* in path_compare's order */
    VEC(JournalFolder) locked;  /* those of them that lack a right before */
} Journal;

typedef struct {
    char text[64];
} StagedName;

/* The name under which a new file waits in one of the folders. */
StagedName staged_name(const Token *token, size_t number);

int journal_write(const Stack *stack, const Journal *journal, Error *err);
/*
 * Removes the waiting files and gives the folders their modes: `after` if the stored Stack has
 * moved on, else `before`. Returns 1 if there was a journal, and 0 if not.
 */
int journal_settle(int store, Error *err);
/* The same after an apply that is complete, whether or not the Stack shows that. */
int journal_close(int store, Error *err);

/* Keeps the setgid bit as it is. Returns -1 with errno set. */
int set_folder_permissions(int host, const char *path, mode_t wanted);
