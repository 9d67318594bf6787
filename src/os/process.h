/* Watching processes. These return -1 with errno set. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* A descriptor that becomes readable when the whole process has ended. */
int process_watch(pid_t pid);
/*
 * A watch cannot be inherited or sent on every system. This can: whoever gets it turns it into a
 * watch with process_watch_claim, which takes it and passes a -1 on.
 */
int process_watch_token(pid_t pid);
int process_watch_claim(int token);
/* Waits for a child. One that the application has reaped, or ignores, counts as done: 0. */
int process_reap(pid_t pid);
/* Waits for every child in the process group that this one leads. */
void process_reap_group(pid_t leader);
/* Closes every descriptor from this one up. */
int close_from(int first);
/* Sends KILL through a descriptor from process_watch, so never to a reused id. Linux only. */
int process_kill(int watch);
/* Whether a signal or a debugger has stopped it. False if that cannot be seen. */
bool process_is_stopped(pid_t pid);
/* This process's umask, read without changing it; -1 if that is not possible. */
int process_umask(void);

typedef enum {
    ROOT_NONE,
    ROOT_OF_NAMESPACE, /* uid 0 in a user namespace, and an ordinary user outside */
    ROOT_IN_DISGUISE,  /* the whole machine's uid 0, which a user namespace shows as another's */
    ROOT_OF_MACHINE,
} RootKind;

RootKind root_kind(void);

/* Whether a process can become the parent of its descendants' orphans. */
bool orphans_can_be_adopted(void);
