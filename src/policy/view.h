/*
 * The state of one compilation, while the rules are gathered.
 *
 * The user's rules come first. Then the system, git and the toolchains add theirs, in any order
 * and without caring for overlap: arrange.c sorts them, drops what is redundant or hidden, and
 * lets the deepest win. Gathering looks at files, changes none and runs nothing.
 */
#pragma once

#include "policy/git/checkouts.h"
#include "policy/policy.h"
#include "policy/resolve.h"
#include "wire/mount.h"

typedef struct {
    const char *path; /* on the host, clean */
    MountKind kind;   /* MOUNT_READ, MOUNT_HIDE, MOUNT_PIN or MOUNT_FILE */
    Origin origin;
    const char *reason;
    unsigned flags;      /* MOUNT_IS_FOLDER or MOUNT_ABSENT */
    const char *content; /* of a MOUNT_FILE */
    bool barred;         /* it only seems absent: a folder on the way may not be entered */
} Guard;

typedef enum {
    SIGNING_NONE,
    SIGNING_PREFERRED, /* by the user's own configuration */
    SIGNING_REQUIRED,  /* by the repository's */
} Signing;

/* What git/wrapper/ has to know of the workdir's repository. */
typedef struct {
    const char *top;    /* on the host; NULL if git will find none */
    const char *top_at; /* inside */
    Signing signing;
    bool has_agent;        /* --socket passes one that can sign */
    const char *ssh_agent; /* its socket inside, if it is ssh's */
} GitFacts;

typedef struct {
    Arena *arena; /* the Plan's; running out of memory is checked once, at the end */
    const Policy *policy;
    const char *const *environment; /* the caller's: NAME=VALUE, ended by NULL */
    const char *program;            /* the command's first word, or NULL in a workspace */

    const struct Image *image; /* NULL without --image */

    const char *home;       /* the caller's home on the host, with links resolved */
    const char *state;      /* hutch's state folder */
    const char *workdir;    /* on the host, with links resolved; NULL if no folder is shown */
    const char *workdir_at; /* where that is inside */

    Mounts rules;
    VEC(Guard) guards;
    Strings writable;  /* host paths that the user's rules make writable, sorted */
    Strings variables; /* NAME=VALUE, from view_set_variable */
    Checkouts checkouts;
    Strings warnings;
    const char *python_folders;  /* what --python puts first on PATH */
    Strings credentials;         /* paths to guard if a rule comes near them */
    Strings repositories;        /* folders below the tops that have a .git; see survey.h */
    Strings secret_files;        /* host paths whose names suggest credentials */
    Strings settings_folders;    /* folders below the tops that have settings; see survey.h */
    Strings sockets;             /* the socket files that the survey has met */
    Strings listed_tops;         /* those of which it has seen every entry */
    struct ToolFile *tool_files; /* those that say which tools the project uses; see tools.h */
    unsigned tools_seen;         /* those that any file in the survey suggests */
    const struct SharedCache *shared_caches; /* see toolchain/caches.h */
    GitFacts git;
    Mounts steered; /* the user's rules that lead through a link which a sandbox could change */
} View;

/*
 * A variable as the command would be given it: --env NAME=VALUE if there is one, else the
 * caller's. NULL if it is unset, empty, or removed by --unset-env.
 */
const char *view_variable(const View *view, const char *name);
/* Gives the command a variable. The user's --env and --unset-env still win. */
void view_set_variable(View *view, const char *name, const char *value);

/* Whether a sandbox with this policy could have written this host path, which has no links. */
bool view_is_writable(const View *view, const char *real);
/* Whether it could have chosen where a path leads, through a link on the way. */
bool view_is_steered(const View *view, const Resolved *path);
/* Whether a folder is too much to show unasked: /, the home or above it, /tmp, /etc, /var... */
bool view_is_too_broad(const View *view, const char *real);

/*
 * Shows an existing host path at its own place, as MOUNT_READ or MOUNT_WRITE, with the links that
 * lead to it. It trusts its caller: check view_is_steered and view_is_too_broad first.
 */
void view_show(View *view, const Resolved *path, MountKind kind, Origin origin, const char *reason);
/* Only the links. */
void view_show_links(View *view, const Resolved *path, Origin origin, const char *reason);
/* A generated file at a path inside: writable only if its folder is, executable if it has a #!. */
void view_add_file(View *view, const char *target, const char *content, const char *reason);
/* Any other rule, such as MOUNT_READ of a host path at another place inside. */
void view_add(View *view, Mount rule);

/*
 * Makes a host path read-only (MOUNT_READ) or hidden (MOUNT_HIDE) wherever another rule shows it,
 * and pins the links and folders that lead to it. It shows nothing by itself. A rule of the user's
 * that names exactly this path wins. A path that does not exist is protected once it
 * appears.
 */
void view_guard(View *view, const Resolved *path, MountKind kind, Origin origin,
                const char *reason);
/* Lays a read-only file of ours over an existing host file, wherever a rule shows that. */
void view_stand_in(View *view, const Resolved *path, const char *content, const char *reason);
/* One line for `warnings` and stderr. */
void view_warn(View *view, const char *format, ...) PRINTF(2, 3);

/* A path for a message or a suggested flag, quoted as a shell would need it. */
const char *view_quote(View *view, const char *path);
