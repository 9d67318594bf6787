/* What a client knows of its workspace. */
#pragma once

#include "workspace/workspace.h"

typedef struct {
    Arena arena;
    const char *state;
    const char *name;
    pid_t owner;         /* the process that an unnamed workspace ends with; else 0 */
    Strings credentials; /* NAME=VALUE, for variables that the record withholds */
    Sandbox *sandbox;
    uint64_t patience_us; /* how long a keeper may be silent before it takes a request; or 0 */
    /* Only these change. A request may outlive the Sandbox. */
    json_t *keys;  /* see keyring.h */
    Ticket ticket; /* from fetch_ticket until the Sandbox takes it */
    const char
        *workdir; /* the host's folder, as the first ticket gave it; NULL for a private one */
    bool has_asked_for_ticket;
    _Atomic bool is_closed;
    _Atomic size_t users;
} Handle;

/* The error is "usage" if this Sandbox is no workspace. */
Handle *handle_of(const Sandbox *sandbox, Error *err);
/* Keeps it until handle_release. */
Handle *handle_share(Handle *handle);
void handle_release(Handle *handle);
/* The same as handle_attach, but closing it leaves an unnamed workspace to its owner. */
Sandbox *handle_attach_unowned(const Store *store, Error *err);
/* A Sandbox for this workspace. It copies the credentials. */
Sandbox *handle_attach(const Store *store, const Strings *credentials, Error *err);
