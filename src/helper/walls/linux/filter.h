/*
 * The system call filter comes in pieces, which filter_rules.c compiles when hutch is built.
 * Loading a filter is slow, so the chosen pieces are joined into one. The allow-list decides most
 * calls by their number. The rest go through the other pieces, in order, until one answers.
 */
#pragma once

#include <stdint.h>

typedef enum {
    PIECE_BASE,
    PIECE_MARKS,        /* a command cannot shed its mark */
    PIECE_NO_NESTING,   /* no new user namespace, and no mounting */
    PIECE_NO_UNSHARE,   /* nor for a process that has the key; see helper/init/user.h */
    PIECE_KEEPS_OWNERS, /* chown succeeds and does nothing */
    PIECE_KEEPS_IDS,    /* so do setuid and its like */
    PIECE_ASK_SETUID,   /* hands calls to the init: see helper/init/intercept/intercept.h */
    PIECE_NO_SETUID,    /* for commands whose files become root's on the host, and in an image */
    PIECE_NO_OPENAT2,   /* whose mode lies in memory, so that the filter cannot see it */
    PIECE_ASK_SETGID,
    PIECE_NO_SETGID, /* refuses what the piece before it has not taken */
    PIECE_ASK_RENAME,
    PIECE_ASK_RMDIR,
    PIECE_ASK_TIMES,
    PIECE_ASK_REMOVE,  /* after the pieces for root, since the init lets its calls continue */
    PIECE_SHARED_HOST, /* where no namespace keeps the host's processes and IPC objects away */
    PIECE_NO_INTERNET,
    PIECE_PROXY_ONLY,     /* whoever holds the listener makes each Internet socket */
    PIECE_NO_UNIX,        /* only connected pairs of Unix sockets */
    PIECE_STAYS_DUMPABLE, /* for commands that have executed no program since the namespaces */
    PIECE_ALLOW_LIST,
    PIECE_COUNT,
} Piece;

#define PIECE(piece) (1U << (piece))
#define PIECES_THAT_ASK                                                                            \
    (PIECE(PIECE_ASK_SETUID) | PIECE(PIECE_ASK_SETGID) | PIECE(PIECE_ASK_RENAME) |                 \
     PIECE(PIECE_ASK_RMDIR) | PIECE(PIECE_ASK_TIMES) | PIECE(PIECE_ASK_REMOVE))

/* Stand-ins for values that are only known at launch. */
enum {
    STAND_IN_INIT = 0x5eed0001,
    STAND_IN_KEY_HIGH = 0x5eed0002,
    STAND_IN_KEY_LOW = 0x5eed0003,
    /* The answers to the calls that mount, and to System V's. */
    STAND_IN_NESTING = 0x5eed0004,
    STAND_IN_IPC = 0x5eed0005,
};

/*
 * Loads these pieces, to protect the calling process as the init. Returns the listener if there is
 * one, else 0; or -1 with errno set.
 */
int filter_load(unsigned pieces, uint64_t mark_key);
