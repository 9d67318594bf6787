/* What the files behind caches.h share. Lists are words with one space between. */
#pragma once

#include "policy/toolchain/caches.h"
#include "policy/toolchain/search.h"
#include "policy/toolchain/tools.h"

/* What a tool can do with a cache that it cannot write. */
typedef enum {
    USE_WRITES,       /* nothing */
    USE_DOWNLOADS,    /* it builds, but a download fails */
    USE_MOSTLY_READS, /* nearly all that it needs */
    USE_READS,        /* everything, so there is no overlay */
} CacheUse;

/* Where a tool keeps something, on the host. */
typedef struct {
    const char *variable; /* says where it is, */
    const char *base;     /* else this one says where `below` starts, */
    const char *usual;    /* else that starts here in the home */
    const char *below;
} Location;

typedef struct Cache Cache;

/* The state of one caches_add. */
typedef struct {
    View *view;
    const PlanContext *context;
    const char *home; /* inside */
    bool is_online;
    bool is_open;          /* a command chooses where its data goes */
    unsigned tools_served; /* those of which a cache is shown */
    const char *go_env;    /* the text of Go's settings, once it has been read */

    /* The cache that is being added. */
    const Cache *cache;
    const char *evidence; /* the project's file that calls for it */
    bool is_withheld;
    Resolved folder;
    const char *inside;
} Caches;

struct Cache {
    const char *reason;
    Tool tool;
    CacheUse use;
    Location location;
    const char *parts;        /* patterns for the folders that are shown; NULL for all of it */
    const char *private_part; /* a pattern for those that are empty inside */
    const char *trim_stamp;   /* the file that says when the tool last deleted unused entries */
    bool needs_network;       /* without one, the tool makes no use of it */
    bool is_public;           /* it holds only what anybody can download */
    bool needs_its_place;     /* where it is withheld, the tool gets an empty folder at its path */
    /* Gives the folder, or NULL to go by `location`. */
    const char *(*locate)(Caches *caches);
    /* Shows it, in place of `parts`. Returns whether anything is shown. */
    bool (*show)(Caches *caches);
};

/* cache_table.c: ends with a row that has no reason. */
extern const Cache cache_table[];

/* caches.c */
/* A variable of the caller's, or what `go env -w` has stored under its name; or NULL. */
const char *caches_setting(Caches *caches, const char *name);
/* An absolute path, or NULL. */
const char *caches_locate(Caches *caches, const Location *location);
/* Shows a folder in the present cache; "" is all of it. Returns whether the tool will find it. */
bool cache_show_part(Caches *caches, const char *name);
/* Opens what a workspace's home has at a place inside. ENOENT outside a workspace's home. */
int caches_open_own(const Caches *caches, const char *inside);
/* The user's own settings at a path, unless a sandbox could have written them or they are hidden.
 */
char *read_settings(View *view, const char *path, size_t limit);

/* mirrors.c */
void mirrors_add(Caches *caches);

/* pnpm.c */
const char *pnpm_locate(Caches *caches);
bool pnpm_show(Caches *caches);

/* pre_commit.c */
const char *pre_commit_locate(Caches *caches);
bool pre_commit_show(Caches *caches);
