/*
 * The agent tools. Include <hutch.h>, not this file. The manual is docs/tools.md.
 *
 * Arguments and replies are JSON in the shapes of the Model Context Protocol. A reply is
 * {"content": [text and images for the model], "structuredContent": {...}, "isError": bool}.
 * Bad arguments and a tool's own failures come as replies, for the model to read. An error is for
 * the program: "unknown_tool", arguments that are no JSON object, or a workspace that cannot start.
 */
#ifndef HUTCH_TOOLS_H
#define HUTCH_TOOLS_H

#include "hutch/core.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct hutch_call hutch_call;

/* An array of {"name", "title", "description", "inputSchema", "outputSchema", "annotations"}. */
char *hutch_tools(hutch_sandbox *sandbox, hutch_error **error);
/* Calls a tool and waits for its reply. `arguments` may be NULL. Many threads may call at once. */
char *hutch_tool(hutch_sandbox *sandbox, const char *name, const char *arguments,
                 hutch_error **error);

/* The same without waiting. One thread at a time may wait. */
hutch_call *hutch_call_start(hutch_sandbox *sandbox, const char *name, const char *arguments,
                             hutch_error **error);

#define HUTCH_CALL_DONE 0
#define HUTCH_CALL_PROGRESS 1

/*
 * Waits for the next message: HUTCH_CALL_DONE with the reply, or HUTCH_CALL_PROGRESS with
 * {"progress", "message"}. Otherwise HUTCH_AGAIN or -1. `*json` lives until the next wait.
 */
int hutch_call_wait(hutch_call *call, int timeout_ms, const char **json, hutch_error **error);
/* Becomes readable when a wait with a time-out of 0 has something to do. */
int hutch_call_fd(const hutch_call *call);
/* From any thread or a signal handler. The reply still comes, with the output so far. */
void hutch_call_cancel(hutch_call *call);
/* Cancels the call if it still runs, and does not wait for it. */
void hutch_call_free(hutch_call *call);

#ifdef __cplusplus
}
#endif

#endif
