/* A new file that takes the place of an old one whole. These return -1 with errno set. */
#pragma once

#include <sys/types.h>

#include "base/util.h"

/* How a temporary name begins. */
#define DRAFT_PREFIX ".hutch-"

/* Start it as {-1}. */
typedef struct {
    int fd;
    int folder;    /* stays the caller's */
    char name[32]; /* empty while it has none, and then a kill leaves nothing behind */
} Draft;

/* The umask applies to `mode`. */
int draft_open(Draft *draft, int folder, mode_t mode);
/* Replaces whatever has this name, a link too, but no folder. */
int draft_commit(Draft *draft, const char *name);
void draft_close(Draft *draft);

#define AUTO_DRAFT CLEANUP(draft_close)
