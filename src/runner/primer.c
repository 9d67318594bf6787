#include "runner/primer.h"

#include <poll.h>
#include <stdatomic.h>
#include <sys/socket.h>

#include "os/socket.h"
#include "os/thread.h"
#include "runner/cancel.h"
#include "runner/work.h"
#include "wire/parcel.h"

enum {
    ATTEMPTS = 3,
    FIRST_PAUSE_MS = 500,
    LONGEST_PAUSE_MS = 300 * 1000,
    TIMEOUT_US = 600 * 1000 * 1000,
};

enum {
    OWNERS_END,
    THREADS_END,
};

struct Primer {
    const Ground *ground;
    const Language *language;
    pthread_t thread;
    pid_t creator; /* of the thread, which a fork of it lacks; 0 if there is none */
    /* The thread shuts its end when jobs may go on, and the owner shuts the other to cancel it. */
    int ends[2];
    _Atomic(Result *) packed;
    atomic_bool missed; /* a job has done without the cache since the last try */
};

/* Fails only if another attempt could do better. */
static int prime(Primer *primer)
{
    const Language *language = primer->language;
    AUTO_BUF Buf files = {0};
    parcel_add(&files, language->file, language->primer, strlen(language->primer));
    Work work = {.language = language,
                 .files = &files,
                 .compile = {.line = language->compile, .timeout_us = TIMEOUT_US},
                 .run = {.line = language->run, .timeout_us = TIMEOUT_US},
                 .is_primer = true,
                 .cancel_fd = primer->ends[THREADS_END]};
    CLEANUP(yield_free) Yield yield = {0};
    Error err;
    if (files.failed)
        return -1;
    if (work_do_cold(&work, primer->ground, &yield, &err) < 0)
        return same(err.code, "cancelled") ? 0 : -1;
    if (yield.run && step_succeeded(yield.run) && step_succeeded(yield.fetch) &&
        !yield.fetch->output[0].truncated && !yield.fetch->output[0].kept.failed)
        primer->packed = TAKE(yield.fetch);
    return 0;
}

/* No job waits for these tries, and they get rarer, since the cause may never pass. */
static void keep_trying(Primer *primer)
{
    struct pollfd cancel = {primer->ends[THREADS_END], POLLIN};
    for (int pause_ms = FIRST_PAUSE_MS; !primer->packed && poll(&cancel, 1, pause_ms) <= 0;) {
        if (atomic_exchange(&primer->missed, false))
            prime(primer);
        pause_ms = MIN(2 * pause_ms, LONGEST_PAUSE_MS);
    }
}

static void *run_thread(void *argument)
{
    Primer *primer = argument;
    for (int attempt = 0; attempt < ATTEMPTS && prime(primer) < 0; attempt++)
        continue;
    shutdown(primer->ends[THREADS_END], SHUT_WR);
    keep_trying(primer);
    return NULL;
}

Primer *primer_start(const Ground *ground, const Language *language, Error *err)
{
    Primer *primer = malloc(sizeof *primer);
    if (!primer) {
        fail_memory(err);
        return NULL;
    }
    *primer = (Primer){.ground = ground, .language = language, .ends = {-1, -1}};
    if (socket_pair(SOCK_STREAM, primer->ends) == 0 &&
        thread_start(&primer->thread, run_thread, primer) == 0) {
        primer->creator = getpid();
        return primer;
    }
    fail_errno(err, "start to fill a compiler's cache");
    primer_free(primer);
    return NULL;
}

int primer_wait(Primer *primer, int cancel_fd, const Buf **cache, Error *err)
{
    if (wait_or_cancel(primer->ends[OWNERS_END], cancel_fd, err) < 0)
        return -1;
    const Result *packed = primer->packed;
    if (!packed)
        primer->missed = true;
    *cache = packed ? &packed->output[0].kept : NULL;
    return 0;
}

void primer_free(Primer *primer)
{
    if (!primer)
        return;
    if (primer->creator == getpid()) {
        shutdown(primer->ends[OWNERS_END], SHUT_WR);
        pthread_join(primer->thread, NULL);
    }
    close_fd(&primer->ends[OWNERS_END]);
    close_fd(&primer->ends[THREADS_END]);
    result_free(primer->packed);
    free(primer);
}
