/*
 * A workspace's MCP servers, as its clients manage them. The list is a section of the workspace's
 * record, which no sandbox sees. Changing or reading it starts nothing.
 */
#pragma once

#include "workspace/request.h"

/* The names of the keeper's handlers. */
#define REQUEST_GATEWAY_RELOAD "gateway.reload"
#define REQUEST_GATEWAY_DESCRIBE "gateway.describe"
#define REQUEST_GATEWAY_TOOLS "gateway.tools"
#define REQUEST_GATEWAY_WATCH "gateway.watch"

/* Where servers come from, which decides whether they may use the host's variables; see keys.h. */
typedef struct {
    const char *file;  /* or NULL. It is the owner's word unless a sandbox may have written it. */
    bool is_typed;     /* on the owner's command line */
    bool replace;      /* without it, a name that is taken is "exists" */
    bool follows_file; /* removes the servers that the file had last time and has lost */
} Addition;

/* `servers` is what config_check gives. Returns how many have a key that only memory holds. */
int gateway_add(Sandbox *workspace, const json_t *servers, const Addition *addition, Error *err);
/* Adds or replaces the servers of a file, and follows it. */
int gateway_follow_file(Sandbox *workspace, const json_t *servers, const char *path, Error *err);
int gateway_remove(Sandbox *workspace, const char *name, Error *err);
/* What `hutch gateway ls --json` prints. With `start`, it starts the workspace and each server. */
json_t *gateway_list(Sandbox *workspace, bool start, Error *err);

/*
 * A non-blocking socket with one JSON object on a line for each event: {} when the tools have
 * changed, {"failure": error} when a server could not start. It ends when the workspace stops.
 * The error is "stopped" if that does not run.
 */
int gateway_watch(Sandbox *workspace, Error *err);

/* For the keeper too. */

/* The servers by name, in the stored form of config.h. */
json_t *gateway_read_stored(const Store *store, Error *err);
int gateway_fail_unknown(const char *name, Error *err);
