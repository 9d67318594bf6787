/*
 * An operation is one thing that can be done to a workspace. Each is a row of the table in
 * operations.c, from which the command line, the HTTP server, the keeper and the C API all work.
 */
#pragma once

#include "workspace/request.h"

/* Work that a keeper does once it has sent the answer, so that the caller does not wait for it. */
typedef struct {
    void (*run)(void *context);
    void *context;
} Afterwards;

/* One use of an operation, or one request to a Service. Start it as OPERATION_CALL(...). */
typedef struct {
    Sandbox *workspace;
    const Store *store;      /* operation_run opens it if it is NULL */
    Strings words;           /* the operands after the workspace's name */
    const json_t *arguments; /* an object or NULL: flags by their names, and anything else */
    Buf data;                /* bytes beside them; not the call's to free */
    int cancel_fd;           /* readable once the caller has cancelled or gone; only poll it */

    /* For an answer that is a stream of text, and for remarks to a person. Not in a keeper. */
    int (*write)(void *listener, const Buf *text, Error *err);
    void (*note)(void *listener, const char *line); /* may be NULL */
    void *listener;
    bool is_command; /* it comes from the command line, so a fix may name flags */
    bool as_text;    /* and without --json */
    bool text_is_on_screen;
    bool notes_are_on_screen;

    /* Only in a keeper, where it has a thread of its own and keeps the sandbox in use. */
    const struct Keeper *keeper;
    void *state;     /* what the Service's `start` gave */
    Buf answer_text; /* JSON that is sent unread, in place of a value that is not NULL */
    int answer_fds[REQUEST_MAX_FDS]; /* sent with the answer, and then closed */
    size_t answer_fd_count;
    Afterwards afterwards;
} OperationCall;

#define OPERATION_CALL(...) ((OperationCall){.cancel_fd = -1, __VA_ARGS__})

/* Returns the answer, json_null() if there is nothing to tell, or NULL after a failure. */
typedef json_t *OperationFunction(OperationCall *call, Error *err);
typedef void ShowFunction(const json_t *answer, Buf *out);

typedef enum {
    NEEDS_FILES,    /* it runs in the caller's process, whether the workspace runs or not */
    NEEDS_NOTHING,  /* the same, but there need be no workspace */
    NEEDS_STOPPED,  /* the same, after the keeper has ended; none starts until it returns */
    NEEDS_KEEPER,   /* it runs in the keeper, which is started if need be */
    PREFERS_KEEPER, /* in the keeper if there is one, and else in the caller's process */
} Needs;

enum {
    TAKES_PATHS = 1 << 0,     /* its words are paths in the workdir */
    WRITES_HOST = 1 << 1,     /* a server allows it only with --allow-apply */
    IS_SHORT = 1 << 2,        /* a server has threads set aside for these */
    IGNORES_SOURCES = 1 << 3, /* a keeper serves it even if a mounted folder has been replaced */
    REACHES_RUNS = 1 << 4,    /* it also works on the sandboxes of listing.h */
};

typedef struct {
    const char *name;        /* without the dashes */
    const char *placeholder; /* NULL for a switch */
    const char *help;
} Flag;

typedef struct {
    const char *name;
    Needs needs;
    unsigned traits;
    OperationFunction *run; /* NULL if this system lacks overlay mounts */
    /*
     * With NEEDS_STOPPED this comes first, so that nothing is stopped for a call that fails or has
     * nothing to do. It returns json_null() to go on. May be NULL.
     */
    OperationFunction *check;
    ShowFunction *show; /* the answer as text; without one, only --json prints it */

    /* With a usage it is a subcommand, as in cli.h. One that starts "NAME..." runs for each. */
    const char *usage;
    const char *summary;
    const char *details;
    const char *example;
    const Flag *flags;

    /* With a method it is a route. Its word is "{tag}", the query's "path" or the body's "paths".
     */
    struct {
        const char *method;
        const char *path;
        const char *query[2]; /* any but "path" is an argument */
        const char *type;     /* of its stream of text, if it answers with one */
    } http;
} Operation;

enum {
    MAX_OPERATIONS = 64
};

extern const Operation operations[]; /* ends with {0} */

/* NULL if there is none. */
const Operation *operation_find(const char *name);
/* Does it wherever it has to be done. */
json_t *operation_run(const char *name, const OperationCall *given, Error *err);
/* The same for a short call. `word` may be NULL. It takes `arguments`, where NULL is no memory. */
json_t *workspace_operate(Sandbox *workspace, const char *name, const char *word, json_t *arguments,
                          Error *err);

/* For the functions. */

/* The first word, or "". */
const char *operation_word(const OperationCall *call);
bool operation_flag(const OperationCall *call, const char *name);
/* The last value given for a flag, or NULL. The command line lists them all under its name. */
const char *operation_value(const OperationCall *call, const char *name);
void operation_note(const OperationCall *call, const char *format, ...) PRINTF(2, 3);

static inline json_t *operation_done(int status)
{
    return status < 0 ? NULL : json_null();
}

/* The reverse. It takes the answer. */
static inline int operation_status(json_t *answer)
{
    json_decref(answer);
    return answer ? 0 : -1;
}

OperationFunction op_list, op_stop, op_reset, op_remove; /* manage.c */
OperationFunction op_processes;                          /* processes.c */
OperationFunction op_allow, op_reload_hosts;             /* network.c */
OperationFunction op_grant;                              /* grants.c */
OperationFunction op_log;                                /* log.c */
OperationFunction op_logs, op_kill, op_job_start, op_job_list, op_job_wait, op_job_read,
    op_job_write, op_job_close, op_job_resize, op_job_kill; /* job_operations.c */
OperationFunction op_changes, op_diff, op_apply, check_apply, op_discard, check_discard, op_undo,
    op_snapshot, op_list_snapshots, op_take_snapshot, op_restore, op_delete_snapshot,
    op_restore_stopped, op_fork; /* review/ */
ShowFunction show_list, show_processes, show_hosts, show_snapshots;
