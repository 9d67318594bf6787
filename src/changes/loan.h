/*
 * Opening what a sandbox has left with a mode that keeps out even its owner. The missing rights are
 * lent, and taken back on closing. Each loan is written down first, so that a kill changes no mode.
 */
#pragma once

#include "changes/entry.h"

typedef struct {
    int fd; /* -1, with errno set, after a failure */
    int holder;
    char *path; /* from `holder` */
    bool may_lend;
    uint64_t loan; /* the inode, if rights were lent */
    mode_t mode;   /* its true one */
} Opened;

/* The folder can be listed and searched. */
Opened loan_open_folder(int holder, const char *path, bool may_lend);
/* The same for a folder, and else as content_open. */
Opened loan_open_child(const Opened *folder, const char *name, mode_t type);
void opened_close(Opened *opened);

#define AUTO_OPENED CLEANUP(opened_close)

/* Takes back what a killed process has lent beneath `holder`. */
void loans_repay(int holder);
