/* The tools of a workspace, as its clients reach them: through the keeper. */
#pragma once

#include "tools/tool.h"
#include "workspace/request.h"

/* The names of the keeper's handlers. */
#define REQUEST_TOOLS_LIST "tools.list"
#define REQUEST_TOOLS_CALL "tools.call" /* {"name", "flags"}; the data has the arguments */

/* The answer is the array of MCP's tools/list. */
Request *tools_start_list(Sandbox *workspace, Error *err);
/* As hutch_tool_start. `arguments` is an object, or NULL. */
Request *tools_start_call(Sandbox *workspace, const char *name, const json_t *arguments,
                          Error *err);
/* As hutch_tool_stream. */
Request *tools_start_stream(Sandbox *workspace, const char *name, const json_t *arguments,
                            Error *err);
/* With the flags of a ToolCall. */
Request *tools_start_with(Sandbox *workspace, const char *name, const json_t *arguments,
                          unsigned flags, Error *err);
/* As hutch_tool. `reply` gets the JSON text, unparsed. */
int tools_call(Sandbox *workspace, const char *name, const json_t *arguments, Buf *reply,
               Error *err);
/* Whether a notice of such a request is one of those that it has beyond tools_start_call's. */
bool tools_is_streamed(const json_t *notice);

/* Reads a call's arguments, whose strings may hold NUL: UTF-8, or what a byte-order mark says. */
json_t *tools_parse_arguments(const char *text, size_t size, Error *err);
