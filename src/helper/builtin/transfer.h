/*
 * Copying a file or a tree over a socket, as wire/bundle.h has it. Both ends are the same inside
 * and on the host, where the sender is not trusted: the receiver follows no link, leaves its folder
 * by no name, and makes only files, folders and links, with plain modes. These return -1 with errno
 * set, which is ENODEV for a file of another kind.
 */
#pragma once

#include "base/arena.h"
#include "base/buf.h"

enum {
    TRANSFER_MAX_DEPTH = 256
};

/* Start it as {socket}. */
typedef struct {
    int socket;
    Buf place; /* after a failure, where beneath the top it was: "" or "/a/b" */
    int depth;
    uint64_t copy[2]; /* the device and inode of the receiver's top folder, which it sends back */
} Transfer;

static inline void transfer_free(Transfer *transfer)
{
    buf_free(&transfer->place);
}

#define AUTO_TRANSFER CLEANUP(transfer_free)

/* The name that a copy of this path gets in a folder: "." for the folder's own content. */
const char *transfer_name(Arena *arena, const char *path);

/* Sockets, FIFOs and devices beneath the top are left out. */
int transfer_send(Transfer *transfer, int folder, const char *name);
/* Merges into a folder that exists, and replaces files whole. */
int transfer_receive(Transfer *transfer, int folder, const char *name);
