/* Getting a request to a workspace's keeper, and starting one if there is none. */
#pragma once

#include "workspace/handle.h"
#include "workspace/request.h"

/* Returns the connection once a keeper has taken the request, or queued it until its start. */
int deliver(const Handle *handle, const Question *question, const Buf *message, Error *err);
/* As a Holder's `connect`. */
int fetch_ticket(Handle *handle, Ticket *ticket, Error *err);
