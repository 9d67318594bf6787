#include "runner/compile_cache.h"

#include <sys/stat.h>

#include "base/pack.h"
#include "base/path.h"
#include "os/holding.h"
#include "runner/cancel.h"
#include "runner/warm/admit.h"

enum {
    MAX_BUILDS = 1024,
    MAX_SIZE = 256 * MIB,
    MAX_FOLDER = 64 * MIB,
    /* The key cannot name every header and library that a compiler reads, so those need an age. */
    MAX_AGE_US = 60 * 1000 * 1000,
};

void compile_cache_init(CompileCache *cache)
{
    *cache = (CompileCache){PTHREAD_MUTEX_INITIALIZER};
    TAILQ_INIT(&cache->builds);
}

/* Each program of that name on PATH, so that an upgrade or a new compiler takes effect at once. */
static void pack_compiler(Buf *key, const JobConfig *config, const char *program)
{
    AUTO_ARENA Arena arena = {0};
    const char *path = "";
    vec_each (variable, &config->environment)
        if (*variable && starts_with(*variable, "PATH="))
            path = *variable + strlen("PATH=");
    for (const char *at = path; *at; at += strcspn(at, ":"), at += *at == ':') {
        struct stat info;
        if (stat(path_join(&arena, arena_slice(&arena, at, strcspn(at, ":")), program), &info) < 0)
            continue;
        pack_number(key, info.st_ino);
        pack_bytes(key, &info.st_ctim, sizeof info.st_ctim);
    }
    key->failed |= arena.failed;
}

/* The view has the environment, the toolchains and the image. Without one, the compiling fails. */
static Buf key_of(const JobConfig *config, const Work *work)
{
    Buf key = {0};
    pack_bytes(&key, work->recipe->files.data, work->recipe->files.size);
    pack_text(&key, work->recipe->language->name);
    pack_texts(&key, work->compile.argv);
    pack_texts(&key, &work->recipe->env);
    pack_number(&key, work->compile.timeout_us);
    AUTO_BUF Buf view = present_fingerprint(config, (SandboxKind){work_program(work)});
    pack_bytes(&key, buf_text(&view), view.size);
    pack_compiler(&key, config, work->compile.argv->items[0]);
    return key;
}

static uint64_t size_of(const Build *build)
{
    const Output *said = build->results.compile->output;
    return build->key.capacity + (build->folder ? build->folder->capacity : 0) +
           said[0].kept.capacity + said[1].kept.capacity;
}

/* From here to compile_cache_get, the lock is held. */

static void tidy_up(Build *build)
{
    if (build->holders > 0)
        return;
    wakeup_close(&build->done);
    if (build->is_listed)
        return;
    job_results_free(&build->results);
    buf_free(&build->key);
    free(build);
}

static void forget(CompileCache *cache, Build *build)
{
    TAILQ_REMOVE(&cache->builds, build, link);
    cache->count--;
    cache->size -= build->size;
    build->is_listed = false;
    tidy_up(build);
}

static void trim(CompileCache *cache)
{
    for (Build *build = TAILQ_FIRST(&cache->builds), *next; build; build = next) {
        next = TAILQ_NEXT(build, link);
        bool is_full = cache->count > MAX_BUILDS || cache->size > MAX_SIZE;
        if (build->done_us && (is_full || now_us() >= build->done_us + MAX_AGE_US))
            forget(cache, build);
    }
}

static Build *find(const CompileCache *cache, const Buf *key)
{
    Build *build;
    TAILQ_FOREACH (build, &cache->builds, link)
        if (build->key.size == key->size && memcmp(build->key.data, key->data, key->size) == 0)
            return build;
    return NULL;
}

/* Takes the key. */
static Build *add(CompileCache *cache, Buf *key, Error *err)
{
    AUTO_FREE Build *build = allocate(sizeof *build, err);
    if (!build)
        return NULL;
    if (wakeup_open(&build->done) < 0) {
        fail_errno(err, "make a pipe");
        return NULL;
    }
    *build = (Build){.cache = cache, .key = *key, .is_listed = true, .done = build->done};
    *key = (Buf){0};
    TAILQ_INSERT_TAIL(&cache->builds, build, link);
    cache->count++;
    cache->compilations++;
    return TAKE(build);
}

/* Without a compile step in its results, it tells those who wait to try for themselves. */
static void finish(CompileCache *cache, Build *build)
{
    const Result *compile = build->results.compile;
    /* A limit or a signal may not strike again. */
    if (compile && compile->status == STATUS_EXITED) {
        build->done_us = now_us();
        cache->size += build->size = size_of(build);
        trim(cache);
    } else {
        forget(cache, build);
    }
    wakeup_send(&build->done);
}

static int compile(Build *build, Executor *executor, const Work *whole, Error *err)
{
    Work work = {whole->recipe,
                 whole->cache,
                 .compile = whole->compile,
                 .fetch_tree = ".",
                 .fetch_limit = MAX_FOLDER,
                 .cancel_fd = whole->cancel_fd};
    JobResults results = {0};
    int outcome = executor_do(executor, &work, &results, err);
    if (outcome < 0)
        job_results_free(&results);
    if (!fetched_whole(&results))
        result_free(TAKE(results.fetch));
    HOLDING(&build->cache->lock);
    build->results = results;
    build->folder = fetched_whole(&results);
    finish(build->cache, build);
    return outcome;
}

typedef enum {
    ROLE_COMPILES,
    ROLE_WAITS,
    ROLE_FINDS,
} Role;

static Build *hold(CompileCache *cache, Buf *key, Role *role, Error *err)
{
    HOLDING(&cache->lock);
    trim(cache);
    Build *build = find(cache, key);
    *role = !build ? ROLE_COMPILES : build->done_us ? ROLE_FINDS : ROLE_WAITS;
    cache->hits += build != NULL;
    build = build ?: add(cache, key, err);
    if (build)
        build->holders++;
    return build;
}

static bool has_compiled(Build *build)
{
    HOLDING(&build->cache->lock);
    return build->results.compile;
}

Build *compile_cache_get(CompileCache *cache, Executor *executor, const Work *work, Error *err)
{
    AUTO_BUF Buf key = key_of(&executor->config, work);
    while (!key.failed) {
        Role role;
        CLEANUP(build_release) Build *build = hold(cache, &key, &role, err);
        if (!build || (role == ROLE_COMPILES && compile(build, executor, work, err) < 0) ||
            (role == ROLE_WAITS && wait_or_cancel(build->done.fd, work->cancel_fd, -1, err) < 0))
            return NULL;
        if (role == ROLE_COMPILES || has_compiled(build))
            return TAKE(build);
    }
    fail_memory(err);
    return NULL;
}

void build_release(Build **build)
{
    if (!*build)
        return;
    HOLDING(&(*build)->cache->lock);
    (*build)->holders--;
    tidy_up(TAKE(*build));
}

void compile_cache_free(CompileCache *cache)
{
    for (Build *build = TAILQ_FIRST(&cache->builds), *next; build; build = next) {
        next = TAILQ_NEXT(build, link);
        forget(cache, build);
    }
}

json_t *compile_cache_describe(CompileCache *cache)
{
    HOLDING(&cache->lock);
    return json_pack("{sI sI sI}", "compilations", (json_int_t)cache->compilations, "hits",
                     (json_int_t)cache->hits, "bytes", (json_int_t)cache->size);
}
