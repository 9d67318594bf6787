/*
 * Over HTTP, a stateless revision repeats parts of each request in headers, for load balancers: the
 * method, the tool's name, and each argument that the tool's schema marks with "x-mcp-header".
 */
#pragma once

#include "base/json.h"

/*
 * Notes the marked arguments of each tool in `marks`, an object. A tool whose marks are not valid
 * must not be offered, so it is taken out of `tools`, with a line in `notes`.
 */
void mirror_learn(json_t *marks, json_t *tools, Buf *notes);
/* Sets the headers for this request. */
void mirror_request(const json_t *marks, const json_t *request, json_t *headers);
