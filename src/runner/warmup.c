#include "runner/warmup.h"

#include <stdatomic.h>

#include "os/thread.h"
#include "runner/cancel.h"
#include "runner/work.h"
#include "wire/bundle.h"

enum {
    ATTEMPTS = 3,
    FIRST_PAUSE_MS = 500,
    LONGEST_PAUSE_MS = 300 * 1000,
    TIMEOUT_US = 600 * 1000 * 1000,
};

struct Warmup {
    const JobConfig *config;
    const Language *language;
    pthread_t thread;
    pid_t creator; /* of the thread, which a fork of it lacks; 0 if there is none */
    Wakeup tried;  /* jobs may go on */
    Wakeup cancel;
    _Atomic(Result *) packed;
    atomic_bool missed; /* a job has done without the cache since the last try */
};

/* Fails only if another attempt could do better. */
static int prime(Warmup *warmup)
{
    const Language *language = warmup->language;
    AUTO_BUF Buf files = {0};
    bundle_add(&files, language->file, language->warmup, strlen(language->warmup));
    Work work = {.language = language,
                 .files = &files,
                 .compile = {.line = language->compile, .timeout_us = TIMEOUT_US},
                 .run = {.line = language->run, .timeout_us = TIMEOUT_US},
                 .is_warmup = true,
                 .cancel_fd = warmup->cancel.fd};
    CLEANUP(job_results_free) JobResults results = {0};
    Error err;
    if (files.failed)
        return -1;
    if (work_do_cold(&work, warmup->config, &results, &err) < 0)
        return same(err.code, "cancelled") ? 0 : -1;
    if (results.run && step_succeeded(results.run) && step_succeeded(results.fetch) &&
        !results.fetch->output[0].truncated && !results.fetch->output[0].kept.failed)
        warmup->packed = TAKE(results.fetch);
    return 0;
}

/* No job waits for these tries, and they get rarer, since the cause may never pass. */
static void keep_trying(Warmup *warmup)
{
    for (int pause_ms = FIRST_PAUSE_MS;
         !warmup->packed && !wait_readable(warmup->cancel.fd, -1, pause_ms);) {
        if (atomic_exchange(&warmup->missed, false))
            prime(warmup);
        pause_ms = MIN(2 * pause_ms, LONGEST_PAUSE_MS);
    }
}

static void *run_thread(void *argument)
{
    Warmup *warmup = argument;
    for (int attempt = 0; attempt < ATTEMPTS && prime(warmup) < 0; attempt++)
        continue;
    wakeup_send(&warmup->tried);
    keep_trying(warmup);
    return NULL;
}

Warmup *warmup_start(const JobConfig *config, const Language *language, Error *err)
{
    Warmup *warmup = allocate(sizeof *warmup, err);
    if (!warmup)
        return NULL;
    *warmup = (Warmup){.config = config, .language = language, .cancel = {-1, -1}};
    if (wakeup_open(&warmup->tried) == 0 && wakeup_open(&warmup->cancel) == 0 &&
        thread_start(&warmup->thread, run_thread, warmup) == 0) {
        warmup->creator = getpid();
        return warmup;
    }
    fail_errno(err, "start to fill a compiler's cache");
    warmup_free(warmup);
    return NULL;
}

int warmup_wait(Warmup *warmup, int cancel_fd, const Buf **cache, Error *err)
{
    if (wait_or_cancel(warmup->tried.fd, cancel_fd, -1, err) < 0)
        return -1;
    const Result *packed = warmup->packed;
    if (!packed)
        warmup->missed = true;
    *cache = packed ? &packed->output[0].kept : NULL;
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
    result_free(warmup->packed);
    free(warmup);
}
