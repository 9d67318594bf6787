/* Starting a command for a tool, and following it with an eye on the caller. */
#pragma once

#include "sandbox/process.h"
#include "tools/limits.h"
#include "tools/run/settings.h"

/* The tools' limits with the call's `timeout`, which may not pass a time-out of the policy's. */
Limits call_limits(const Toolbox *toolbox, const ToolCall *call);
/* A Command with exactly these limits. */
Command *tool_command(const Toolbox *toolbox, const char *const *argv, const Limits *limits,
                      Error *err);
/* One that a tool runs for its own ends, with limits to suit: the policy's are for the model. */
Command *query_command(const Toolbox *toolbox, const char *const *argv, Error *err);
/* Gives it the call's `stdin`, and has Python's output come at once, so a kill loses none. */
int command_prepare_streams(Command *command, const Toolbox *toolbox, const ToolCall *call,
                            Error *err);

/* Sees each piece of output. Returns false when it wants no more. */
typedef bool (*Sink)(void *context, hutch_stream stream, const char *data, size_t size);

typedef struct {
    const ToolCall *call;
    Process *process;
    Sink sink; /* may be NULL */
    void *context;

    bool cancel_seen;
    uint64_t started_us;
    uint64_t noted_us;
    char last_line[160];
    /* For a call that streams: the start of a character, by stream, or what the next note holds. */
    struct {
        char data[4 * KIB];
        size_t size;
    } unsent[2];
} Watch;

typedef enum {
    WATCH_ENDED,
    WATCH_CANCELLED, /* comes once */
    WATCH_SINK_FULL, /* the sink has had enough, and is dropped */
    WATCH_READABLE,
    WATCH_DEADLINE,
} WatchEvent;

/* Passes on output and reports progress until something happens. `fd` may be -1, the deadline 0. */
WatchEvent watch_next(Watch *watch, int fd, uint64_t deadline_us);
/* Passes on the output that is there already. */
void watch_drain(Watch *watch);
/* For a call that streams: sends what is held back, once no more is to come. */
void watch_flush(Watch *watch);
/* Follows the process to its end, which a cancel or a full sink brings on, and frees it. */
Result *watch_finish(Watch *watch);

/* Start and watch_finish. A command that cannot be started gives a Result too. */
Result *watch_command(Toolbox *toolbox, const Command *command, Watch watch);
