/* Keeping the head and the tail of a stream, in memory that does not grow with it. */
#pragma once

#include "sandbox/result.h"

/* Start it as {.limit = bytes}. */
typedef struct {
    uint64_t limit;
    bool must_be_whole; /* see Command */
    uint64_t unread;    /* how much the caller was not handed as it came */
    uint64_t total;
    Buf kept;      /* once it is full, its second half is a ring */
    size_t oldest; /* in that ring */
} Capture;

void capture_add(Capture *capture, const char *data, size_t size);
/* What is kept never exceeds the limit, and no character is cut in two. Empties the Capture. */
void capture_finish(Capture *capture, Output *output);
void capture_free(Capture *capture);
