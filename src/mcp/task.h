/* What session.c, which keeps track of requests, shares with methods.c, which answers them. */
#pragma once

#include "mcp/lines.h"
#include "mcp/session.h"
#include "workspace/request.h"

typedef struct Exchange Exchange;
typedef struct Task Task;

typedef struct {
    const char *name;
    bool stateful;  /* exists in the revisions that have `initialize` */
    bool stateless; /* exists in the others */
    bool early;     /* may come before `initialize` */
    /* Returns the response. NULL leaves the task open, if it has a request or `listens`. */
    json_t *(*begin)(Task *task, const json_t *params);
    /* Makes the response from the request's answer, or from its failure if that is NULL. */
    json_t *(*finish)(Task *task, json_t *answer, const Error *err);
} Method;

/* One request of the client's. */
struct Task {
    Session *session;
    Exchange *exchange;
    const Method *method;
    const Revision *revision;
    json_t *id;

    Request *request; /* to the keeper */
    bool cancelled;
    bool is_unstructured; /* structured results and their schemas are left out */
    json_t *progress_token;
    double progress;
    bool progressed;

    bool listens;       /* a subscription */
    bool follows_tools; /* one that asked for changes to the list of tools */
};

struct Session {
    SessionSetup setup;
    Transport transport;
    VEC(Task *) tasks;

    bool follows_tools; /* the client has sent `initialize` */
    int events;         /* from gateway_watch, or -1 */
    Lines event_lines;
    bool events_missed;
    struct Elicitation *elicitation; /* or NULL; see elicit.h */
};

/* NULL if there is none of that name. */
const Method *method_find(const json_t *name);
/* Adds what the task's revision wants in every result, and takes the reference. */
json_t *task_result(const Task *task, json_t *result);
/* Sends a notification ahead of the task's response, and takes the reference. */
void task_notify(const Task *task, const char *method, json_t *params);
/* Passes on a notice of the keeper's, if the client asked for progress. */
void task_report_progress(Task *task, const json_t *notice);
/* The parameters of a subscription's notification, or its result, with nothing else in them. */
json_t *subscription_tag(const Task *task);
