/*
 * Where skills/, sessions/ and data/ are: in the workspace's private home, so never among the
 * user's files. Commands may change them at will, so we too reach them only from inside.
 */
#pragma once

#include <limits.h>

#include "workspace/request.h"

/* The keeper's handler. It answers with context_facts. */
#define REQUEST_CONTEXT_FACTS "context.facts"

typedef struct {
    Sandbox *sandbox;
    char root[PATH_MAX]; /* inside */
} Context;

/* For the keeper. The error is "policy" if a rule puts a folder of the host's in the way. */
int context_of_owner(Sandbox *sandbox, Context *context, Error *err);
/* For a client. It starts the workspace. */
int context_of_client(Sandbox *workspace, Context *context, Error *err);
/* For a client that has the keeper's answer already. */
int context_of_facts(Sandbox *workspace, const json_t *facts, Context *context, Error *err);

/* The inside path of "skills", "sessions" or "data". */
const char *context_folder(const Context *context, Arena *arena, const char *name);

/* The commands of helper/builtin/files.h. The error is "file", and has an errno. */
int context_send_file(const Context *context, const char *builtin, const char *path,
                      const void *data, size_t size, Error *err);
int context_rename(const Context *context, const char *from, const char *to, Error *err);

/*
 * Call this before a host file's content goes to a workspace or its model. It refuses a path that
 * commands could have steered, by a link that leads out of a folder that they can write.
 */
int context_check_source(const Store *store, const char *path, Error *err);
/* The same for a client. */
int context_check_source_for(const Sandbox *workspace, const char *path, Error *err);
