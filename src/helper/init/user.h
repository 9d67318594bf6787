/*
 * --user: a command in an image that is not root. All of this runs in the command's process, and
 * returns -1 with errno set.
 *
 * With subordinate ids it is setuid. With a single id, the command gets a user namespace of its own
 * in which that id has the user's number, so all of root's files seem to be the user's.
 */
#pragma once

#include <sys/types.h>

#include "base/arena.h"
#include "wire/protocol.h"

typedef struct {
    Arena arena;
    uid_t uid;
    gid_t gid;
    VEC(gid_t) groups;
    const char *name; /* NULL if /etc/passwd lacks the id */
    const char *home;
    bool has_namespace;
} User;

static inline bool user_is_other(const Exec *exec)
{
    return exec->user && !same(exec->user, "root") && !same(exec->user, "0");
}

/* Looks the user up. It needs the init's capabilities and key. ENOENT: there is no such user. */
int user_begin(User *user, const Exec *exec, const Setup *setup);
/* Once the process holds nothing of the init's. It also adapts HOME, USER and LOGNAME. */
int user_become(User *user, const Exec *exec, const Setup *setup);
