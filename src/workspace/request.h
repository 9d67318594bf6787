/*
 * A client's request to a keeper: JSON there, any number of progress notices and one answer back.
 * Each has a connection of its own, so any number can run at once. See service.h for the other end.
 */
#pragma once

#include "workspace/workspace.h"

enum {
    REQUEST_MAX_SIZE = 64 * MIB, /* of the arguments, a notice or an answer, as JSON */
    REQUEST_MAX_FDS = 4,         /* with an answer */
};

typedef struct hutch_request Request;

typedef struct {
    const char *name;        /* of an Operation or a Handler */
    const json_t *arguments; /* an object, or NULL */
    bool if_running;         /* fail with "stopped" rather than start a keeper */
    Strings words;           /* as in an OperationCall */
    const Buf *data;         /* bytes that travel beside the JSON, or NULL; they are copied */
} Question;

/*
 * Starts the keeper if need be, and returns once it has taken the request. That does not wait for
 * set-up steps: their progress comes as notices, {"step": text} and {"output": text}. If a stop
 * overtakes the start, a wait makes the request again. Here and in each wait, a keeper that no
 * longer answers gives the error "frozen".
 */
Request *request_start(Sandbox *workspace, const Question *question, Error *err);
/* As hutch_request_wait. hutch_request_fd, _cancel and _free are the rest. */
int request_wait(Request *request, int timeout_ms, json_t **value, Error *err);
/* The same, but it replaces `text` with the value's JSON, which it does not parse. */
int request_wait_text(Request *request, int timeout_ms, Buf *text, Error *err);
/* Waits for the answer, without looking at notices. `cancel_fd` may be -1. */
json_t *request_await(Request *request, int cancel_fd, Error *err);

/* For a keeper: a stop came before anything was done for the request. */
int fail_overtaken(Error *err);

/* Start, finish, free. */
json_t *workspace_ask(Sandbox *workspace, const Question *question, Error *err);
/* The same, as request_wait_text. */
int workspace_ask_text(Sandbox *workspace, const Question *question, Buf *text, Error *err);
/* The same for an answer with descriptors. One that did not come is -1. */
json_t *workspace_ask_for_fds(Sandbox *workspace, const Question *question, int *fds, size_t count,
                              Error *err);

static inline void request_release(Request **request)
{
    hutch_request_free(*request);
}

#define AUTO_REQUEST CLEANUP(request_release)
