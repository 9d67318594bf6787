/* The keeper's side of hutch-tools: it hands work over, and does what that asks of the sandbox. */
#pragma once

#include "sandbox/result.h"
#include "tools/parts.h"

/* Runs a tool that has a `run_confined`. */
json_t *delegate_tool(Toolbox *toolbox, const ToolCall *call, Error *err);
/* Takes a request of tools/run/render.h. `outputs` are the whole streams that it has parts of. */
json_t *delegate_render(Toolbox *toolbox, json_t *request, const Output *outputs, Error *err);
/* The notice for the JSON of a "result" or an "exception", which is the `key`. */
json_t *delegate_parse_shown(Toolbox *toolbox, const char *key, const Buf *json, Error *err);
