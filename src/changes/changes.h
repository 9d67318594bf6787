/* How the sandbox's view differs from the host's folder. The cost follows what is in the layers. */
#pragma once

#include "changes/baseline.h"
#include "changes/copy_index.h"
#include "changes/stack.h"

/* Why `apply` leaves a change out unless it is told otherwise. */
enum {
    HELD_CODE = 1 << 0,    /* a program on the host would act on it unasked */
    HELD_HISTORY = 1 << 1, /* a repository would lose commits */
};

typedef struct {
    const char *path;
    Facts before;      /* on the host, now */
    Facts after;       /* in the sandbox; only ever a file, a link, a folder or nothing */
    int layer;         /* where `after` is */
    const char *shown; /* the path for people: that of a git folder outside starts with .git */
    Conflict conflict;
    bool in_doubt; /* the conflict is only that what the sandbox started from is not known */
    bool in_git;   /* at or beneath a .git */
    bool hidden;   /* a folder above it is opaque, deleted or replaced by a file */
    unsigned held;
    unsigned held_back; /* after apply_check: the reasons that kept it out of this apply */
    bool chosen;
} Change;

/* The changes to one of the host's folders, called a part: the workdir, or its git folder. */
typedef struct Changes {
    struct Changes *git; /* NULL unless that lies outside the workdir, and was written to */
    int store;           /* the workdir's is the caller's */
    Arena arena;
    Stack stack;
    Layers layers;
    Baseline baseline;
    int host; /* -1 if there are no layers */
    /* A private workdir is the one layer, and `host` is its snapshot, or -1 for an empty folder. */
    bool is_private;
    CopyIndex index; /* that snapshot's */

    /* In path_compare's order. All in an added or a deleted folder is listed too. */
    VEC(Change) list;
    Strings special; /* FIFOs and sockets in the sandbox, which count as missing */
    Strings touched; /* files in a layer that are equal to the host's */
} Changes;

#define CHANGES_INIT                                                                               \
    {                                                                                              \
        .stack = STACK_INIT, .host = -1                                                            \
    }
#define AUTO_CHANGES CLEANUP(changes_free)

#define each_part(part, changes)                                                                   \
    for (__typeof__(&*(changes)) part = (changes); part; part = part->git)

/* Opens one part without scanning it. `in_git` says that `store` is a GIT_STORE. */
int changes_open(Changes *changes, int store, bool in_git, Error *err);
/* Scans one part, whose `host` and `layers` are open. */
int changes_scan_layers(Changes *changes, Error *err);
/* Scans both parts and chooses every change. It only reads, so the sandbox may be running. */
int changes_scan(Changes *changes, int store, Error *err);
/* The same, but nothing is held back and no deletion is left out: for an undo. */
int changes_scan_plainly(Changes *changes, int store, Error *err);
/*
 * For the private workdir `name` in `store`: what has changed since the snapshot `tag`. For NULL
 * that is the one last taken or restored, and without any, all in the workdir is new. `path` is the
 * workdir's on the host. These changes can only be reported.
 */
int changes_scan_private(Changes *changes, int store, const char *name, const char *path,
                         const char *tag, Error *err);
/* Leaves it as CHANGES_INIT does. */
void changes_free(Changes *changes);

/* These two look in one part. */
Change *changes_find(const Changes *changes, const char *path);
/* The first change at or beneath the path. `*end` is just past the last. */
Change *changes_beneath(const Changes *changes, const char *path, Change **end);

/*
 * Chooses only what is at or beneath these paths, unless there are none. They are absolute or start
 * at the workdir. If `strict`, one that neither the host nor the sandbox has is "no_change".
 */
int changes_choose(Changes *changes, const char *workdir, const Strings *paths, bool strict,
                   Error *err);
size_t changes_count_chosen(const Changes *changes);
size_t changes_count(const Changes *changes);

/* As content_open, for one side of a change. */
int change_open_before(const Changes *changes, const Change *change);
int change_open_after(const Changes *changes, const Change *change);
bool change_has_new_content(const Changes *changes, const Change *change);
int host_folder_facts(const Changes *changes, const char *path, Facts *out, Error *err);

/* "changed", "created" or "deleted"; NULL for none. */
const char *conflict_name(Conflict conflict);
