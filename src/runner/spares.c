#include "runner/spares.h"

#include "os/holding.h"
#include "os/thread.h"
#include "runner/warm/admit.h"

enum {
    MAX_KINDS = 4,
    NO_PAUSE_US = 10 * 1000,
    /* The launcher checks its view and its modules only when it is asked for a fork. */
    WARM_LIFE_US = 1000 * 1000,
    /* A cold one is checked as it is taken, but has read its secrets already. */
    COLD_LIFE_US = 60 * 1000 * 1000,
    /* After so long without a job, a kind gets no new spare. */
    WANTED_FOR_US = 600 * 1000 * 1000,
};

typedef struct {
    Sandbox *sandbox; /* or NULL */
    Buf view;         /* of a cold one, as warm_fingerprint has it */
} Spare;

typedef struct {
    SandboxKind kind;
    uint64_t asked_us;
    bool is_wanted; /* it was asked for twice. A runner with one job builds nothing */
    Spare spare;
    uint64_t renew_us; /* when the spare is too old, or a failed build is tried again */
} Shelf;

struct Spares {
    const JobConfig *config;
    Warm *warm;
    Admission *admission;
    pid_t creator; /* a fork of it has no thread, and must leave the sandboxes alone */

    pthread_mutex_t lock;
    Shelf shelves[MAX_KINDS];
    Sandbox *spent; /* or NULL */
    bool is_closing;
    bool has_thread;
    pthread_t thread;
    Wakeup news;
};

static void spare_free(Spare *spare)
{
    sandbox_close(TAKE(spare->sandbox));
    buf_free(&spare->view);
}

static Spare take_from(Shelf *shelf)
{
    Spare spare = shelf->spare;
    shelf->spare = (Spare){0};
    return spare;
}

static Spare build(const Spares *spares, SandboxKind kind)
{
    if (warm_serves(spares->warm, kind))
        return (Spare){warm_open_ahead(spares->warm, kind)};
    Error err;
    Spare spare = {0};
    /* The view comes first, so that a change during the launch shows as a difference. */
    spare.view = present_fingerprint(spares->config, kind);
    spare.sandbox = job_config_open(spares->config, kind, &err);
    return spare;
}

static bool is_same_kind(SandboxKind a, SandboxKind b)
{
    return a.program && b.program && same(a.program, b.program) && a.single == b.single;
}

/* Lets go of the lock while it builds. The old spare can be taken until the new one stands. */
static void restock(Spares *spares, Shelf *shelf)
{
    SandboxKind kind = shelf->kind;
    shelf->is_wanted &= now_us() < shelf->asked_us + WANTED_FOR_US;
    bool is_wanted = shelf->is_wanted;
    pthread_mutex_unlock(&spares->lock);
    Spare fresh = is_wanted ? build(spares, kind) : (Spare){0};
    pthread_mutex_lock(&spares->lock);
    Spare old = fresh;
    if (is_same_kind(kind, shelf->kind)) {
        old = take_from(shelf);
        shelf->spare = fresh;
        bool is_cold = fresh.sandbox && sandbox_plan(fresh.sandbox);
        shelf->renew_us = now_us() + (is_cold ? COLD_LIFE_US : WARM_LIFE_US);
    }
    pthread_mutex_unlock(&spares->lock);
    spare_free(&old);
    pthread_mutex_lock(&spares->lock);
}

static Shelf *next_due(Spares *spares)
{
    Shelf *next = NULL;
    for (Shelf *shelf = spares->shelves; shelf < spares->shelves + MAX_KINDS; shelf++)
        if (shelf->is_wanted && (!next || shelf->renew_us < next->renew_us))
            next = shelf;
    return next;
}

static void *keep_stock(void *argument)
{
    Spares *spares = argument;
    HOLDING(&spares->lock);
    while (!spares->is_closing) {
        Shelf *shelf = next_due(spares);
        bool is_due = shelf && shelf->renew_us <= now_us();
        if (is_due && !spares->spent && admission_has_idle_core(spares->admission)) {
            restock(spares, shelf);
            continue;
        }
        Sandbox *spent = TAKE(spares->spent);
        int pause_ms = shelf && !is_due ? ms_until(shelf->renew_us) : -1;
        pthread_mutex_unlock(&spares->lock);
        sandbox_close(spent);
        wait_readable(spares->news.fd, -1, spent ? 0 : pause_ms);
        wakeup_clear(&spares->news);
        pthread_mutex_lock(&spares->lock);
    }
    return NULL;
}

Spares *spares_new(const JobConfig *config, Warm *warm, Admission *admission, Error *err)
{
    AUTO_FREE Spares *spares = allocate(sizeof *spares, err);
    if (!spares)
        return NULL;
    *spares = (Spares){config, warm, admission, getpid(), PTHREAD_MUTEX_INITIALIZER};
    if (wakeup_open(&spares->news) == 0)
        return TAKE(spares);
    fail_errno(err, "make a pipe");
    return NULL;
}

void spares_free(Spares *spares)
{
    if (!spares || spares->creator != getpid())
        return;
    pthread_mutex_lock(&spares->lock);
    spares->is_closing = true;
    pthread_mutex_unlock(&spares->lock);
    wakeup_send(&spares->news);
    if (spares->has_thread)
        pthread_join(spares->thread, NULL);
    for (size_t i = 0; i < MAX_KINDS; i++)
        spare_free(&spares->shelves[i].spare);
    sandbox_close(spares->spent);
    wakeup_close(&spares->news);
    free(spares);
}

/* The kind's shelf, or else the one that has gone unused for longest. */
static Shelf *find_shelf(Spares *spares, SandboxKind kind)
{
    Shelf *oldest = spares->shelves;
    for (Shelf *shelf = spares->shelves; shelf < spares->shelves + MAX_KINDS; shelf++) {
        if (is_same_kind(shelf->kind, kind))
            return shelf;
        oldest = shelf->asked_us < oldest->asked_us ? shelf : oldest;
    }
    return oldest;
}

/* Empties a shelf for this kind, and says whether what it had is young and of that kind. */
static bool ask(Spares *spares, SandboxKind kind, Spare *spare)
{
    HOLDING(&spares->lock);
    Shelf *shelf = find_shelf(spares, kind);
    bool is_known = is_same_kind(shelf->kind, kind);
    bool is_young = now_us() < shelf->renew_us;
    /* A client that sends one job after another leaves no pause, so build beside this job. */
    if (now_us() < shelf->asked_us + NO_PAUSE_US)
        spares_replenish(spares);
    *spare = take_from(shelf);
    *shelf = (Shelf){kind, now_us(), is_known};
    if (is_known && !spares->has_thread)
        spares->has_thread = thread_start(&spares->thread, keep_stock, spares) == 0;
    return is_known && is_young;
}

static bool is_current(const Spares *spares, SandboxKind kind, const Spare *spare)
{
    if (!sandbox_plan(spare->sandbox))
        return true;
    AUTO_BUF Buf view = present_fingerprint(spares->config, kind);
    return fingerprints_match(&view, &spare->view) && !is_readable(sandbox_end_fd(spare->sandbox));
}

Sandbox *spares_take(Spares *spares, SandboxKind kind)
{
    CLEANUP(spare_free) Spare spare = {0};
    return ask(spares, kind, &spare) && spare.sandbox && is_current(spares, kind, &spare)
               ? TAKE(spare.sandbox)
               : NULL;
}

void spares_dispose(Spares *spares, Sandbox *sandbox)
{
    /* Closing a warm one waits for nothing. Without mounts, the job's files are on the host. */
    if (sandbox_plan(sandbox) && !spares->config->is_in_place) {
        HOLDING(&spares->lock);
        if (spares->has_thread && !spares->spent) {
            spares->spent = TAKE(sandbox);
            wakeup_send(&spares->news);
        }
    }
    sandbox_close(sandbox);
}

void spares_replenish(Spares *spares)
{
    if (admission_has_idle_core(spares->admission))
        wakeup_send(&spares->news);
}
