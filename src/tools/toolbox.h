/*
 * The tools of one open sandbox, with what they keep between calls: jobs, a warm Python and
 * notebooks. It lives in the sandbox's owner. Many threads may list and call at once.
 */
#pragma once

#include "tools/tool.h"
#include "workspace/jobs.h"

/* Ends with NULL. */
extern const Tool *const built_in_tools[];

/* Tools that come and go, such as a gateway's. Both functions are called by many threads. */
typedef struct {
    /* Appends entries of MCP's tools/list to the array. */
    void (*list)(void *state, json_t *tools);
    /* Returns false if the name is not one of its own. */
    bool (*call)(void *state, const ToolCall *call, json_t **reply);
    void *state;
} ToolSource;

/* Starts nothing yet. Both must outlive it. NULL if memory runs out. */
Toolbox *toolbox_new(Sandbox *sandbox, Jobs *jobs);
/* No call may be running; sandbox_stop makes them return. */
void toolbox_free(Toolbox *toolbox);

/* Only before the first call. The list ends with NULL and is not copied; the source is. */
void toolbox_add_tools(Toolbox *toolbox, const Tool *const *tools, void *state);
void toolbox_add_source(Toolbox *toolbox, const ToolSource *source);
/* Has each notebook tell its first cell that a restore has ended the variables. */
void toolbox_note_restore(Toolbox *toolbox);

/* The `state` with which the tool of this name was added. */
void *toolbox_state(const Toolbox *toolbox, const char *name);

/* The array of MCP's tools/list: the built-in tools, then the added ones. */
json_t *toolbox_list(Toolbox *toolbox);
/*
 * Runs a tool to its end on this thread. Bad arguments and failures are in the reply. NULL with
 * the code "unknown_tool", or "no_memory". A reply that hutch-tools has made is a string: its JSON
 * text, which the caller passes on without parsing it.
 */
json_t *toolbox_call(Toolbox *toolbox, const ToolCall *call, Error *err);
