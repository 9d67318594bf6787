/* A request of E2B's clients, as its handler sees it. routes.c lists the handlers. */
#pragma once

#include "base/pack.h"
#include "http/api/body.h"
#include "http/e2b/lifecycle.h"

typedef struct E2bCall {
    HttpCall *http;
    E2bSandbox sandbox; /* that the URL or the headers name, if any */
    Sandbox *workspace; /* its workspace, which runs, for a call inside it */
    Sandbox *as_user;   /* a handle of its own, if it names a user; then `workspace` is this */
    json_t *message;    /* the body, unless the route takes that as it comes */
    Arena arena;
} E2bCall;

typedef int E2bHandler(E2bCall *call, Error *err);

/* The `handle` of a route: one that is about no sandbox, about one, or goes inside one. */
int e2b_handle(HttpCall *http, Error *err);
int e2b_handle_sandbox(HttpCall *http, Error *err);
int e2b_handle_inside(HttpCall *http, Error *err);

static inline bool route_is_rpc(const HttpRoute *route)
{
    return route->api == API_E2B_ENVD && strchr(route->path, '.');
}

/* With the status 200, as call_reply_json. */
int e2b_reply(E2bCall *call, json_t *value, Error *err);

/* Fields of a message. A null one is missing, and a missing one leaves `*out` as it is. */

json_t *field_of(const json_t *object, const char *key);
int field_text(const json_t *object, const char *key, const char **out, Error *err);
int field_flag(const json_t *object, const char *key, bool *out, Error *err);
int field_number(const json_t *object, const char *key, int64_t least, int64_t most, int64_t *out,
                 Error *err);
/* An object of strings. The result is {} if it is missing. */
json_t *field_texts(const json_t *object, const char *key, Error *err);
/* The same, on top of the variables that the sandbox was made with. */
json_t *field_env(const E2bCall *call, const json_t *object, const char *key, Error *err);

/* Makes a path absolute: "~" is the home, and a relative one starts at the workdir. */
const char *e2b_path(E2bCall *call, const char *path, Error *err);
/* The same for a field of the message, which must be there. */
const char *field_path(E2bCall *call, const char *key, Error *err);
/* As RFC 3339, in UTC. */
json_t *json_time(int64_t ms);

/* errors.c: the cause with its fix, and {"code", "message"} as API_E2B has them. */
json_t *error_message(const Error *err);
json_t *error_describe(const Error *err);

/* sandboxes.c: how a client reaches a sandbox, or with `for_list` what a list says of it. */
json_t *e2b_describe(const E2bCall *call, const json_t *state, bool for_list);
/* A new workspace with the files of the call's sandbox. It is not started. */
Store *e2b_copy(const E2bCall *call, Error *err);
/* Starts the new workspace in `made`, and deletes it if that fails. */
int e2b_start(E2bCall *call, E2bSandbox *made, Error *err);

/* filesystem.c: an EntryInfo from what pack_whole_entry made, or NULL if that is malformed. */
json_t *e2b_unpack_entry(Unpacker *in, const char *folder);

/* snapshots.c: the state of a workspace if it is a snapshot, and what clients are told of that. */
json_t *e2b_snapshot_of(const Store *store);
json_t *e2b_describe_snapshot(const json_t *state);
/* By its id or its name. The error is "not_found". */
Store *e2b_find_snapshot(const Site *site, const char *wanted, Error *err);

/* create.c, list.c, sandboxes.c, snapshots.c */
E2bHandler e2b_create, e2b_list, e2b_list_snapshots, e2b_get, e2b_connect, e2b_set_timeout,
    e2b_pause, e2b_kill, e2b_fork, e2b_health, e2b_take_snapshot, e2b_delete_snapshot;
/* files.c, filesystem.c, watch.c */
E2bHandler e2b_download, e2b_upload, e2b_stat, e2b_list_folder, e2b_make_folder, e2b_move,
    e2b_remove, e2b_watch, e2b_create_watcher, e2b_read_watcher, e2b_remove_watcher;
/* process.c */
E2bHandler e2b_start_process, e2b_follow_process, e2b_list_processes, e2b_signal, e2b_resize,
    e2b_send_input, e2b_stream_input, e2b_close_input;
/* cells.c, port.c */
E2bHandler e2b_execute, e2b_create_context, e2b_list_contexts, e2b_restart_context,
    e2b_remove_context, e2b_proxy;
