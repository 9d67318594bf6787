/*
 * A remote server, as the keeper holds it. hutch-remote speaks to it from a sandbox of its own,
 * which has the workspace's network rules and none of its files. The keys in its headers are
 * secrets of that sandbox, so the model's commands can neither read nor use them, and a server can
 * be added to a workspace that runs.
 */
#pragma once

#include "sandbox/sandbox.h"
#include "workspace/store.h"

#define PROGRAM_REMOTE "hutch-remote"

typedef struct Remote Remote;

/* `server` is in the stored form of config.h, with what keys_find gives as its "values". */
Remote *remote_open(const Store *store, const Sandbox *workspace, const json_t *server, Error *err);
void remote_close(Remote *remote);

Sandbox *remote_sandbox(const Remote *remote);
/* The first message for hutch-remote. It stays the Remote's. */
json_t *remote_settings(const Remote *remote);
/* If the network rules have refused anything, that becomes this failure's cause and fix. */
void remote_explain(const Remote *remote, Error *err);

/* Gives each one the rules that are stored now, and ends those whose host is no longer allowed. */
void remotes_follow_rules(void);
