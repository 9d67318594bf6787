/*
 * Uploads as multipart/form-data. libmicrohttpd's parser points into the connection's memory, so it
 * runs in that library's thread. What call_read then gives is not the body, but whole FormPieces.
 */
#pragma once

#include "base/pack.h"
#include "http/call.h"

struct MHD_Connection;

typedef struct {
    const char *file_name; /* with the first piece of each file, and else NULL */
    const char *data;
    size_t size;
} FormPiece;

/* For a handler. */

bool call_has_form(const HttpCall *call);
/* False at the end of what was read. */
bool form_next(Unpacker *in, FormPiece *piece);

/* For dispatch.c. The last two need the lock. */

int form_begin(HttpCall *call, struct MHD_Connection *connection, Error *err);
void form_take(HttpCall *call, const char *data, size_t size);
/* Does nothing if there is no form, or it has ended. */
void form_end(HttpCall *call);
