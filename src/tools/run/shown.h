/* In hutch-tools: the results and exceptions that Python sends as JSON, in a reply or a notice. */
#pragma once

#include "base/json.h"

/* Serves ASK_SHOWN: ["result" or "exception", its JSON]. The answer is the notice. */
json_t *shown_parse(void *context, const json_t *request, Error *err);
/* Adds those of a request of render.h to the reply, and their images to its content. */
void shown_attach(json_t *reply, const json_t *request);
