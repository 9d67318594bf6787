/*
 * A record of the temporary files and folder modes that an apply leaves on the host while it works,
 * so that the next command can clean up after a kill. The changes themselves need no journal: they
 * stay in the layers until all are in place.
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

/* The temporary name of a staged file. */
StagedName staged_name(const Token *token, size_t number);

int journal_write(const Stack *stack, const Journal *journal, Error *err);
/*
 * Removes the staged files and sets the folders' modes: `after` if the apply has replaced the
 * stored Stack, else `before`. Returns 1 if there was a journal, and 0 if not.
 */
int journal_settle(int store, Error *err);
/* The same after an apply that is complete, whether or not the Stack shows that. */
int journal_close(int store, Error *err);

/* Keeps the setgid bit as it is. Returns -1 with errno set. */
int set_folder_permissions(int host, const char *path, mode_t wanted);
