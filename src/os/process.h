/* Watching processes. These return -1 with errno set. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* A descriptor that becomes readable when the whole process has ended. */
int process_watch(pid_t pid);
/* Waits for a child. One that the application has reaped, or ignores, counts as done: 0. */
int process_reap(pid_t pid);
/* Closes every descriptor from this one up. */
int close_from(int first);
/* Sends KILL through a descriptor from process_watch, so never to a reused id. */
int process_kill(int watch);
/* This process's umask, read without changing it; -1 if that is not possible. */
int process_umask(void);
/* Whether we have the uid 0 of the whole machine, and not just that of a user namespace. */
bool is_real_root(void);
