/*
 * Compilations, kept for the requests that send the same code again. Those that arrive together
 * wait for one compilation. Many threads may use a cache at once.
 *
 * An entry is made in a sandbox where only the compiler has run, and lies in our own memory. It is
 * found by comparing all of its key, never by a hash. So no run can change an entry, and a
 * compiler that its input has subverted can spoil only the entry for that very input.
 */
#pragma once

#include <pthread.h>

#include "runner/executor.h"

/* It does not change while anyone holds it. */
typedef struct Build {
    JobResults results; /* of the compiler */
    const Buf *folder;  /* as it was left; NULL if that is too large or cannot be read */

    /* The cache's own. */
    struct CompileCache *cache;
    Buf key;
    size_t holders;
    bool is_listed;
    uint64_t size;    /* in the cache's count */
    uint64_t done_us; /* 0 while it compiles */
    Wakeup done;      /* open for as long as those who have waited hold it */
    TAILQ_ENTRY(Build) link;
} Build;

typedef struct CompileCache {
    pthread_mutex_t lock;
    TAILQ_HEAD(, Build) builds; /* the oldest first */
    size_t count;
    uint64_t size;
    uint64_t compilations;
    uint64_t hits;
} CompileCache;

void compile_cache_init(CompileCache *cache);
/* Nobody may hold a Build. */
void compile_cache_free(CompileCache *cache);

/* Does the Work's compile step unless that has been done. Fails as executor_do does. */
Build *compile_cache_get(CompileCache *cache, Executor *executor, const Work *work, Error *err);
void build_release(Build **build);

/* {"compilations": n, "hits": n, "bytes": n} */
json_t *compile_cache_describe(CompileCache *cache);
