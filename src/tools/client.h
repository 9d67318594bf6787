/* The tools of a workspace, as its clients reach them: through the keeper. */
#pragma once

#include "tools/reply.h"
#include "workspace/request.h"

/* The names of the keeper's handlers. */
#define REQUEST_TOOLS_LIST "tools.list"
#define REQUEST_TOOLS_CALL "tools.call" /* {"name", "arguments"}; or the data is their text */

/* The answer is the array of MCP's tools/list. */
Request *tools_start_list(Sandbox *workspace, Error *err);
/* As hutch_tool_start. `arguments` is an object, or NULL. */
Request *tools_start_call(Sandbox *workspace, const char *name, const json_t *arguments,
                          Error *err);

/* Reads a call's arguments, whose strings may hold NUL: UTF-8, or what a byte-order mark says. */
json_t *tools_parse_arguments(const char *text, size_t size, Error *err);
