/* `diff` for the root of a workspace with an image, which only `hutch privileged` can read. */
#pragma once

#include "workspace/operation.h"

/*
 * Whether the call is about the root, and can only be served by root_diff_ask. With --cow that
 * takes a full path outside the workdir, since the patch is otherwise what `apply` would write.
 */
bool root_diff_is_meant(const OperationCall *call);
/* Has the operation of that name run there, or with NULL the function `for_model`. */
json_t *root_diff_ask(const char *name, const OperationCall *call, Error *err);
json_t *root_diff_serve(const json_t *request, OperationFunction *for_model, Error *err);
