/* Keeping what no longer fits a model's context where it can still read it. */
#pragma once

#include "tools/context/context.h"

enum {
    OFFLOAD_MAX_SIZE = 64 * MIB, /* at one call */
    OFFLOAD_MAX_ID = 4096,
};

/* Each does what its twin in hutch/agent.h says, and gives the inside path to free. */
char *offload_context(const Context *context, const char *session, const void *lines, size_t size,
                      Error *err);
char *offload_result(const Context *context, const char *session, const char *call,
                     const void *data, size_t size, Error *err);
char *offload_media(const Context *context, const char *mime_type, const void *data, size_t size,
                    Error *err);

/* Adds a file name that stands for this id and no other, whatever is in it. */
void offload_add_name(Buf *out, const char *id);
