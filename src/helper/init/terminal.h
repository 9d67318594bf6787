/* A command's own terminal. These return -1 with errno set. */
#pragma once

#include "wire/protocol.h"

typedef struct {
    int master;
    char name[32];
} Pty;

/*
 * Where /dev/pts is the host's, a sandbox can be allowed only ptys that are known beforehand, or
 * it could read the user's other terminals. Once there are such, commands take turns with them.
 * NULL if no more can be had.
 */
const Pty *terminal_reserve(void);

/* A pty with the modes and size that the request gives. */
int terminal_open(const Exec *exec, int *master, int *terminal);

/*
 * In a session leader: takes the terminal and forks its foreground job, in which it returns 0.
 * Without a parent in its session, the job would be an orphaned group that ignores Ctrl-Z.
 *
 * The leader passes signals on, stops when the job stops, and returns 1 with the job's status.
 */
int terminal_lead(int terminal, int *wait_status);
