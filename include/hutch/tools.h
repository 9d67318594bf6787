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

#include "hutch/workspace.h"

#ifdef __cplusplus
extern "C" {
#endif

/* An array of {"name", "title", "description", "inputSchema", "outputSchema", "annotations"}. */
char *hutch_tools(hutch_sandbox *sandbox, hutch_error **error);
/* Calls a tool and waits for its reply. `arguments` may be NULL. Many threads may call at once. */
char *hutch_tool(hutch_sandbox *sandbox, const char *name, const char *arguments,
                 hutch_error **error);

/*
 * The same without waiting. The request's answer is the reply; after a cancel it has the output so
 * far. Its notices are {"progress", "message"}, after those of the workspace's start.
 */
hutch_request *hutch_tool_start(hutch_sandbox *sandbox, const char *name, const char *arguments,
                                hutch_error **error);
/*
 * The same with further notices from shell and python, in order and uncut:
 * {"stream": "stdout" or "stderr", "text"}, {"result": {...}} and {"exception": {...}}.
 * A caller that does not take them holds the command up.
 */
hutch_request *hutch_tool_stream(hutch_sandbox *sandbox, const char *name, const char *arguments,
                                 hutch_error **error);
/*
 * As hutch_tool_start, or with `streams` as hutch_tool_stream. The argument `key` is the UTF-8
 * `text` itself, unescaped. For a large "content" or "stdin" that is several times as fast as JSON.
 * `key` may be NULL.
 */
hutch_request *hutch_tool_start_with_text(hutch_sandbox *sandbox, const char *name,
                                          const char *arguments, const char *key, const void *text,
                                          size_t size, int streams, hutch_error **error);

#ifdef __cplusplus
}
#endif

#endif
