/* A command's pty, and the caller's terminal if the pty stands in for one. */
#pragma once

#include <signal.h>

#include "wire/protocol.h"

typedef struct {
    int outer;  /* the caller's, or -1 */
    int master; /* the pty's, or -1 if the command has none */
    /* Input and output are both the terminal, so the pty can do all its work: echo, keys, lines. */
    bool wants_raw;
    volatile sig_atomic_t is_raw;
    struct termios saved;
} Terminal;

#define TERMINAL_NONE ((Terminal){.outer = -1, .master = -1})

/* Decides which streams the pty stands in for, and with which modes. */
void terminal_plan(Terminal *terminal, const int fds[3], Exec *exec);
/* For a pty that stands in for none: all three streams, and the modes of a new terminal. */
void terminal_plan_own(struct winsize window, Exec *exec);
/* Signal-safe, as is the next. Passes the size on, and goes raw if it wants to and may. */
void terminal_enter(Terminal *terminal);
void terminal_leave(Terminal *terminal);

/* The error is "usage". */
int window_make(long columns, long rows, struct winsize *window, Error *err);
/* From "COLUMNSxROWS", "true" or "false". */
int window_parse(const char *text, struct winsize *window, Error *err);
