/* The server's socket. */
#pragma once

#include "base/error.h"

typedef struct {
    int fd;
    char address[64]; /* in numbers; an IPv6 one in brackets */
    char port[8];
    bool is_loopback;
} Listening;

/* `where` is ADDR:PORT. With the port 0 the system chooses one. */
int listen_at(const char *where, Listening *out, Error *err);
