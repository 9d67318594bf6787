/* How a command ended: the same from every front end. */
#pragma once

#include "base/json_writer.h"

typedef enum {
    STATUS_EXITED,
    STATUS_SIGNALED,
    STATUS_TIMEOUT,
    STATUS_LIMIT,
    STATUS_CANCELLED,
    STATUS_NOT_STARTED,
    STATUS_REFUSED,
} Status;

enum {
    EXIT_TIMEOUT = 124,
    EXIT_REFUSED = 125,
    EXIT_CANNOT_EXECUTE = 126,
    EXIT_NOT_FOUND = 127,
};

typedef struct {
    Buf kept;       /* all of it; or head, a line that says how much is left out, and tail */
    uint64_t total; /* how much the command wrote */
    bool truncated;
    bool is_lost; /* the caller needed all of it, and has no other copy of what was left out */
} Output;

typedef struct hutch_result {
    Status status;
    int exit_code;        /* -1 unless it exited */
    int own_exit_code;    /* with which it exited, even when a limit or a cancel made it */
    int signal;           /* 0 unless one ended it */
    const char *limit;    /* the name of an option, or NULL */
    uint64_t limit_value; /* in bytes, microseconds or a count */
    Output output[2];     /* stdout, stderr */
    uint64_t wall_us;
    uint64_t cpu_us;
    uint64_t peak_memory;

    json_t *sandbox;  /* shared, so never changed; NULL if none was made */
    json_t *denied;   /* of {"kind", "target", "fix"} */
    json_t *warnings; /* of strings */
    json_t *extra;    /* further fields for the JSON */
    json_t *notes;    /* lines for the person at the command line; not in the JSON */
    bool has_error;
    Error error;
} Result;

Result *result_new(void);
/* The Result of a call for which no sandbox was made. */
Result *result_refused(const Error *err);
void result_free(Result *result);

static inline void result_release(Result **result)
{
    result_free(*result);
}

#define AUTO_RESULT CLEANUP(result_release)

/* Gives it the error "output" if a stream `is_lost`, unless it has another. */
void result_check_output(Result *result, uint64_t max_output);

const char *status_name(Status status);
int result_shell_status(const Result *result);
json_t *result_to_json(const Result *result, bool with_output);
/* The same with the output, which comes last and is not copied. */
void result_write(JsonWriter *writer, const Result *result);
/* One sentence on an end that the output does not explain, such as a limit; else adds nothing. */
void result_describe_end(const Result *result, Buf *out);
