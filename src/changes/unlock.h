/*
 * Opening a file or folder whose mode, such as 000, keeps even its owner out. It is chmod-ed for as
 * long as it is open. The real mode is recorded first, so that it can be restored after a kill.
 */
#pragma once

#include "changes/entry.h"

typedef struct {
    int fd; /* -1, with errno set, after a failure */
    int holder;
    char *path; /* from `holder` */
    bool may_unlock;
    uint64_t unlocked; /* the inode, if its mode was changed */
    mode_t mode;       /* its true one */
} Opened;

/* The folder can be listed and searched. */
Opened unlock_folder(int holder, const char *path, bool may_unlock);
/* The same for a folder, and else as content_open. */
Opened unlock_child(const Opened *folder, const char *name, mode_t type);
void opened_close(Opened *opened);

#define AUTO_OPENED CLEANUP(opened_close)

/* Restores the modes that a killed process has left changed beneath `holder`. */
void unlock_recover(int holder);
