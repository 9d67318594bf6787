#include "runner/warmup.h"

#include <stdatomic.h>
#include <sys/stat.h>

#include "os/file.h"
#include "os/thread.h"
#include "runner/cancel.h"
#include "wire/bundle.h"

#define HEADER "<bits/stdc++.h>"

enum {
    FIRST_PAUSE_MS = 500,
    LONGEST_PAUSE_MS = 300 * 1000,
    TIMEOUT_US = 600 * 1000 * 1000,
    MAX_CACHE = 256 * MIB,
};

struct Warmup {
    Executor *executor;
    const Language *language;
    pthread_t thread;
    pid_t creator; /* of the thread, which a fork of it lacks; 0 if there is none */
    Wakeup tried;  /* jobs may go on */
    Wakeup cancel;
    WarmCache empty;
    WarmCache cache;
    atomic_bool is_ready; /* from then on, `cache` does not change */
    atomic_bool missed;   /* a job has done without the cache since the last try */
};

/* A #pragma or #define before the header would change how it is compiled. */
bool warmup_helps(const Language *language, const char *code)
{
    if (language->precompile.count == 0)
        return language->warmup;
    const char *at = strchr(code, '#') ?: "#";
    at += 1 + strspn(at + 1, " \t");
    if (!starts_with(at, "include"))
        return false;
    at += strlen("include");
    return starts_with(at + strspn(at, " \t"), HEADER);
}

static int fill_cache(Warmup *warmup, Work *work, Error *err)
{
    work->compile.argv = &work->recipe->compile;
    work->run.argv = &work->recipe->run;
    work->cache = &warmup->empty;
    work->fetch_tree = JOB_CACHE;
    AUTO_JOB_RESULTS JobResults results = {0};
    if (executor_do(warmup->executor, work, &results, err) < 0 || !step_succeeded(results.run) ||
        !fetched_whole(&results))
        return -1;
    warmup->cache.tree = *fetched_whole(&results);
    *fetched_whole(&results) = (Buf){0};
    return 0;
}

static void add_entry(Buf *tree, uint32_t mode, const char *name, const char *link)
{
    BundleHead head = {mode, (uint16_t)(strlen(name) + 1), (uint16_t)strlen(link)};
    buf_add(tree, &head, sizeof head);
    buf_add(tree, name, head.name_size);
    buf_puts(tree, link);
}

/* g++ tries NAME.gch beside each header that it looks for, and reads NAME if that does not fit. */
static void describe_include_folder(Buf *tree)
{
    static const char header[] = "#include_next " HEADER "\n";
    add_entry(tree, S_IFDIR | 0755, ".", "");
    add_entry(tree, S_IFDIR | 0755, "bits", "");
    add_entry(tree, S_IFLNK, "stdc++.h.gch", "/proc/self/fd/3");
    bundle_add(tree, "stdc++.h", header, strlen(header));
    for (int folder = 0; folder < 2; folder++)
        buf_add(tree, &(BundleHead){0}, sizeof(BundleHead));
}

static int precompile_header(Warmup *warmup, Work *work, Error *err)
{
    static const char *name = "header.gch";
    static const Strings wanted = {&name, 1};
    work->compile.argv = &warmup->language->precompile;
    work->fetch = &wanted;
    AUTO_JOB_RESULTS JobResults results = {0};
    if (executor_do(warmup->executor, work, &results, err) < 0 ||
        !step_succeeded(results.compile) || !fetched_whole(&results))
        return -1;
    Unpacker bundle = unpack_start(fetched_whole(&results));
    BundleFile made;
    AUTO_CLOSE int file =
        bundle_next(&bundle, &made) ? file_make_unnamed(made.data, made.size) : -1;
    if (file < 0 || file_seal(file) < 0)
        return -1;
    warmup->cache.shared_file = take_fd(&file);
    describe_include_folder(&warmup->cache.tree);
    return 0;
}

/* Nobody is told of a failure, since jobs only take longer for it. */
static void prime(Warmup *warmup)
{
    Error err;
    const Language *language = warmup->language;
    const char *code = language->warmup ?: "#include " HEADER "\n";
    AUTO_RECIPE Recipe recipe;
    Work work = {&recipe,
                 .compile.timeout_us = TIMEOUT_US,
                 .run.timeout_us = TIMEOUT_US,
                 .fetch_limit = MAX_CACHE,
                 .is_own = true,
                 .cancel_fd = warmup->cancel.fd};
    if (recipe_make(&recipe, &warmup->executor->config, language, (Span){code, strlen(code)}, NULL,
                    &err) < 0)
        return;
    close_fd(&warmup->cache.shared_file);
    buf_free(&warmup->cache.tree);
    warmup->is_ready =
        (language->warmup ? fill_cache : precompile_header)(warmup, &work, &err) == 0 &&
        !warmup->cache.tree.failed;
}

/* No job waits for the later tries, and they get rarer, since the cause may never pass. */
static void *run_thread(void *argument)
{
    Warmup *warmup = argument;
    prime(warmup);
    wakeup_send(&warmup->tried);
    for (int pause_ms = FIRST_PAUSE_MS;
         !warmup->is_ready && !wait_readable(warmup->cancel.fd, -1, pause_ms);) {
        if (atomic_exchange(&warmup->missed, false))
            prime(warmup);
        pause_ms = MIN(2 * pause_ms, LONGEST_PAUSE_MS);
    }
    return NULL;
}

Warmup *warmup_start(Executor *executor, const Language *language, Error *err)
{
    Warmup *warmup = allocate(sizeof *warmup, err);
    if (!warmup)
        return NULL;
    WarmCache empty = {language->cache_variable ?: "CPLUS_INCLUDE_PATH", .shared_file = -1};
    *warmup = (Warmup){executor, language, .cancel = {-1, -1}, .empty = empty, .cache = empty};
    if (wakeup_open(&warmup->tried) == 0 && wakeup_open(&warmup->cancel) == 0 &&
        thread_start(&warmup->thread, run_thread, warmup) == 0) {
        warmup->creator = getpid();
        return warmup;
    }
    fail_errno(err, "start to fill a compiler's cache");
    warmup_free(warmup);
    return NULL;
}

int warmup_wait(Warmup *warmup, int cancel_fd, const WarmCache **cache, Error *err)
{
    bool is_needed = warmup->language->warmup;
    if (is_needed && wait_or_cancel(warmup->tried.fd, cancel_fd, -1, err) < 0)
        return -1;
    bool is_ready = warmup->is_ready;
    if (!is_ready)
        warmup->missed = true;
    *cache = is_ready ? &warmup->cache : is_needed ? &warmup->empty : NULL;
    return 0;
}

void warmup_free(Warmup *warmup)
{
    if (!warmup)
        return;
    if (warmup->creator == getpid()) {
        wakeup_send(&warmup->cancel);
        pthread_join(warmup->thread, NULL);
    }
    wakeup_close(&warmup->tried);
    wakeup_close(&warmup->cancel);
    close_fd(&warmup->cache.shared_file);
    buf_free(&warmup->cache.tree);
    free(warmup);
}
