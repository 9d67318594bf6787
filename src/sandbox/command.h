/* What to run, and where its streams go. */
#pragma once

#include <sys/ioctl.h>
#include <sys/types.h>

#include "policy/policy.h"
#include "wire/limit.h"

typedef struct hutch_command {
    Arena arena;
    Strings argv;
    const char *cwd; /* inside, or relative to the sandbox's own; NULL for that */
    /* What a job's record has in place of argv's last word, unless it is NULL. Borrowed. */
    const char *last_word_shown;
    Policy *options; /* those with OPTION_PER_CALL, which replace the sandbox's */

    Buf input;
    bool input_open;    /* the input comes from process_write */
    bool input_is_file; /* it can seek in `input` and map it; else that comes through a pipe */
    int fds[3];         /* the caller's descriptor for each stream, or -1 */
    bool terminal;      /* those of `fds` that are a terminal become one pty inside */
    /* Unless it has no rows, all three streams are a pty of this size, with no terminal outside. */
    struct winsize window;
    /* A program will parse the captured output, so a cut at the default "max_output" is an error.
     */
    bool needs_whole_output;
    /* So is one at a limit that was asked for, since the reader cannot be told of it. */
    bool takes_no_excerpt;

    int extra_fd;     /* becomes descriptor 3 inside, unless it is -1; stays the caller's */
    bool builtin;     /* argv[0] names a function of helper/builtin/ */
    bool background;  /* does not count as use of the workspace */
    bool unattended;  /* no call waits for it, as with a job */
    bool is_internal; /* hutch's own: it is not logged, and leaves warnings to the next call */

    const mode_t *umask;  /* ours, where the caller has no other thread and so can ask; or NULL */
    const Limits *limits; /* in place of the sandbox's, unless it is NULL; borrowed */
    uint64_t stack;       /* how far its stack may grow; 0 for as far as ours */
    uint64_t fair_timeout_us; /* see helper/init/fair_share.h; 0 for none */
    bool leaves_nothing;      /* whatever it leaves running is killed, as in a single sandbox */
    /* Files that its process first puts in `cwd`, which it makes. Borrowed; see wire/bundle.h. */
    const Buf *bundle;

    /*
     * Instead of starting a program, takes over a process that waits inside: an orphan that leads
     * its own session and was forked from an earlier command. It gets this command's mark and
     * limits, and then one byte on the socket `extra_fd` that carries its three streams.
     * The byte is 1 if it may announce its exit: see helper/init/call.h.
     */
    int adopt_pid;
} Command;

/* Copies `argv`, which ends with NULL. NULL if memory runs out. */
Command *command_new(const char *const *argv);
void command_free(Command *command);
/* "cwd", "terminal", or the name of an option with OPTION_PER_CALL. */
int command_set(Command *command, const char *name, const char *value, Error *err);
/* Sets a NAME=VALUE from an untrusted source. A bare NAME would copy this process's variable. */
int command_assign(Command *command, const char *variable, Error *err);

static inline void command_release(Command **command)
{
    command_free(*command);
}

#define AUTO_COMMAND CLEANUP(command_release)
