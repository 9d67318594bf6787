/* Getting a request to a workspace's keeper, and starting one if there is none. */
#pragma once

#include "workspace/handle.h"
#include "workspace/request.h"

/*
 * Returns the connection once a keeper has taken the request. `is_starting` says whether the
 * request has yet to wait for the workspace's start there.
 */
int deliver(const Handle *handle, const Question *question, bool *is_starting, Error *err);
