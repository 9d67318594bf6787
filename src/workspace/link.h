/* The connection between a client and a keeper: frames whose bodies are JSON. */
#pragma once

#include "wire/frame.h"
#include "workspace/store.h"

/* A keeper may be older than its client, so these numbers and LINK_STOP's meaning never change. */
typedef enum {
    /* From the client. Ending its side of the stream cancels the request. */
    LINK_STOP = 1, /* the stream ends when the keeper has */
    LINK_BOOT, /* only to a keeper that it has spawned: {"credentials"}, and an owner to watch */
    LINK_ASK,  /* {"version", "name", "arguments", "words"}, and perhaps a NUL and bytes */
    /* From the keeper. */
    LINK_TAKEN, /* before this nothing has been done, so the client may ask a new keeper */
    LINK_NOTICE,
    LINK_ANSWER,
    LINK_ERROR,
    LINK_QUEUED, /* in place of LINK_TAKEN, while the workspace starts */
    /*
     * A client's whole exchange before its first command: LINK_VERSION there, and a Ticket back,
     * whose settings start with the workdir's path on the host. A keeper that is starting, ending
     * or of another version only closes the connection.
     */
    LINK_TICKET,
} LinkType;

#define LINK_VERSION "{\"version\":\"" HUTCH_VERSION "\"}"

enum {
    LINK_BOOT_FD = 3 /* a new keeper's first connection */
};

/* These return -1 with errno set. */

/* ENOENT or ECONNREFUSED if no keeper listens, EAGAIN if its queue stays full. */
int link_connect(const Store *store);
/* Needs LOCK_KEEPER. */
int link_listen(const Store *store);
/* The process at the other end, or 0 if it is out of our view. EPERM if it is another user's. */
pid_t link_peer(int socket);

/* `value` may be NULL. EMSGSIZE if it is over REQUEST_MAX_SIZE. */
int link_send(int socket, LinkType type, const json_t *value, const int *fds, size_t fd_count);
void link_send_error(int socket, const Error *error);

/* An array that keeps every byte, and back. A NULL among the texts is left out. */
json_t *link_pack_texts(const Strings *texts);
void link_unpack_texts(const json_t *array, Arena *arena, Strings *out);

json_t *link_parse(const char *json, size_t size, Error *err);
/* Fills in `err` from a LINK_ERROR. Returns -1. */
int link_error(const Frame *frame, Error *err);
