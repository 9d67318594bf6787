/* The caller's terminal, while a command has a pty in its place. All but the first is signal-safe.
 */
#pragma once

#include <signal.h>

#include "wire/protocol.h"

typedef struct {
    int outer;  /* the caller's, or -1 if the command has no pty */
    int master; /* the pty's */
    /* Input and output are both the terminal, so the pty can do all its work: echo, keys, lines. */
    bool wants_raw;
    volatile sig_atomic_t is_raw;
    struct termios saved;
} Terminal;

#define TERMINAL_NONE ((Terminal){.outer = -1, .master = -1})

/* Decides which streams the pty stands in for, and with which modes. */
void terminal_plan(Terminal *terminal, const int fds[3], Exec *exec);
/* Passes the size on, and goes raw if it wants to and we are in the foreground. */
void terminal_enter(Terminal *terminal);
void terminal_leave(Terminal *terminal);
