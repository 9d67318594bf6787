/* Getting a request to a workspace's keeper, and starting one if there is none. */
#pragma once

#include "workspace/handle.h"
#include "workspace/request.h"

/* Returns the connection once a keeper has taken the request, or queued it until its start. */
int deliver(const Handle *handle, bool if_running, const Buf *message, Error *err);

enum {
    TRY_AGAIN = 1
};

/*
 * Gets the Handle's `ticket` and `workdir` from a keeper that is ready, and returns TRY_AGAIN if
 * there is none. `store` is NULL unless the caller has it open.
 */
int fetch_ticket(Handle *handle, const Store *store, Error *err);
/* As a Holder's `connect`. */
int take_ticket(Handle *handle, Ticket *ticket, Error *err);
