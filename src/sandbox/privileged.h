/*
 * Work on an image's files, which may belong to subordinate ids. A threaded program cannot enter a
 * user namespace, so a child does it: `hutch privileged`, after privileged_enter.
 *
 *     REQUEST ──▶   ◀── any number of TEXT and NOTE, and then ANSWER or FAILED
 */
#pragma once

#include "base/json.h"
#include "wire/frame.h"

#define PRIVILEGED_COMMAND "privileged"

enum {
    PRIVILEGED_FD = 3, /* in the child */
    PRIVILEGED_MAX_FRAME = 1024 * MIB,
};

typedef enum {
    PRIVILEGED_REQUEST = 1,
    PRIVILEGED_TEXT,
    PRIVILEGED_NOTE,
    PRIVILEGED_ANSWER,
    PRIVILEGED_FAILED,
} PrivilegedFrame;

typedef struct {
    json_t *request; /* it is taken. Its "do" names a row in cli/workspace/privileged.c */
    const int *fds;
    size_t fd_count;
    /* As in an OperationCall. */
    int (*write)(void *listener, const Buf *text, Error *err);
    void (*note)(void *listener, const char *line);
    void *listener;
} PrivilegedCall;

json_t *privileged_ask(const PrivilegedCall *call, Error *err);
/* tree_remove, which asks the child if the tree has files of other ids. */
int privileged_remove(int folder, const char *name, Error *err);

/* subids_enter, whose failure gets its likely cause and fix. */
int privileged_enter(Error *err);

/* For the child. */
int privileged_answer(PrivilegedFrame type, const json_t *value);
json_t *privileged_read(const Buf *body, Error *err);
