#include "runner/warm/warm.h"

#include <pthread.h>

#include "base/clock.h"
#include "base/json.h"
#include "os/holding.h"
#include "runner/warm/admit.h"
#include "runner/warm/launcher.h"

#define VIEW_HAS_CHANGED "the view has changed, and a new launcher is due"

enum {
    CHECK_INTERVAL_US = 1000 * 1000,
    /* The pause after a failed start doubles each time. */
    FIRST_PAUSE_US = 1000 * 1000,
    LONGEST_PAUSE_US = 600 * 1000 * 1000,
};

struct Warm {
    SandboxConfig jobs;

    pthread_mutex_t lock;
    Launcher *launcher; /* or NULL */
    Buf note;
    uint64_t starts;
    uint64_t check_us; /* when it is next checked or started */
    bool is_checking;  /* one thread is doing so, without the lock */
    Buf fingerprint;   /* of the launcher's Plan */
    uint64_t pause_us; /* 0 unless the last start has failed */
};

static Plan *compile(const Warm *warm, Error *err)
{
    const char *setting = getenv("HUTCH_WARM") ?: "";
    if (same(setting, "off")) {
        fail(err, "unserved", "HUTCH_WARM is off");
        return NULL;
    }
    if (*setting && !same(setting, "on")) {
        fail(err, "unserved", "HUTCH_WARM is \"%.60s\", and neither on nor off", setting);
        return NULL;
    }
    CLEANUP(plan_release) Plan *plan = plan_compile(warm->jobs.policy, &warm->jobs.context, err);
    return !plan || warm_admit(plan, err) < 0 ? NULL : TAKE(plan);
}

/* Whether the running launcher shows what this Plan does. If so it needs no check for a while. */
static bool confirm(Warm *warm, const Plan *plan)
{
    AUTO_BUF Buf now = {.failed = !plan};
    if (plan)
        warm_fingerprint(plan, &now);
    HOLDING(&warm->lock);
    if (!warm->launcher || !fingerprints_match(&warm->fingerprint, &now))
        return false;
    warm->check_us = now_us() + CHECK_INTERVAL_US;
    return true;
}

/* Jobs that it has started run on. */
static void retire(Warm *warm, const Launcher *launcher, const char *why)
{
    Launcher *retired = NULL;
    pthread_mutex_lock(&warm->lock);
    if (launcher && warm->launcher == launcher) {
        retired = TAKE(warm->launcher);
        warm->check_us = 0;
        buf_free(&warm->note);
        buf_puts(&warm->note, why);
    }
    pthread_mutex_unlock(&warm->lock);
    launcher_drop(retired);
}

/* Without a Plan, `err` has the reason. */
static void start(Warm *warm, const Plan *plan, Error *err)
{
    Buf fingerprint = {0};
    if (plan)
        warm_fingerprint(plan, &fingerprint);
    Buf note = {0};
    Launcher *launcher = plan ? launcher_start(warm->jobs, &note, err) : NULL;
    if (!launcher) {
        buf_free(&note);
        buf_puts(&note, err->message);
    }
    HOLDING(&warm->lock);
    uint64_t longer_us = MIN(MAX(2 * warm->pause_us, FIRST_PAUSE_US), LONGEST_PAUSE_US);
    warm->pause_us = launcher ? 0 : longer_us;
    warm->launcher = launcher;
    buf_free(&warm->fingerprint);
    warm->fingerprint = fingerprint;
    warm->starts += launcher != NULL;
    warm->check_us = now_us() + (warm->pause_us ?: CHECK_INTERVAL_US);
    buf_free(&warm->note);
    warm->note = note;
}

/* `running` is the launcher as it was when this began. */
static void check_launcher(Warm *warm, const Launcher *running)
{
    Error err;
    CLEANUP(plan_release) Plan *plan = compile(warm, &err);
    if (confirm(warm, plan))
        return;
    retire(warm, running, VIEW_HAS_CHANGED);
    start(warm, plan, &err);
}

/* While one thread starts a launcher, the others' jobs take the cold path and do not wait. */
static void check_if_due(Warm *warm, bool only_to_start)
{
    HOLDING(&warm->lock);
    if (warm->is_checking || now_us() < warm->check_us || (only_to_start && warm->launcher))
        return;
    const Launcher *running = warm->launcher;
    warm->is_checking = true;
    pthread_mutex_unlock(&warm->lock);
    check_launcher(warm, running);
    pthread_mutex_lock(&warm->lock);
    warm->is_checking = false;
}

void warm_revive(Warm *warm)
{
    check_if_due(warm, true);
}

/* Forking a launcher with preloads costs more than a cold launch. */
static bool is_of_use(const Warm *warm, SandboxKind kind)
{
    return same(kind.program, WARM_PROGRAM) || !policy_has(warm->jobs.policy, OPT_PRELOAD);
}

/* NULL if there is none. */
static Launcher *hold_launcher(Warm *warm)
{
    HOLDING(&warm->lock);
    return warm->launcher ? launcher_hold(warm->launcher) : NULL;
}

/* Takes the hold on the launcher, which may be NULL. */
static Sandbox *fork_from(Warm *warm, Launcher *launcher, SandboxKind kind)
{
    Error err;
    Sandbox *sandbox = launcher ? launcher_open(launcher, (Lifetime){kind.single}, &err) : NULL;
    if (launcher && !sandbox && same(err.code, "stale"))
        retire(warm, launcher, err.message);
    launcher_drop(launcher);
    return sandbox;
}

Warm *warm_new(const JobConfig *config, Error *err)
{
    Warm *warm = allocate(sizeof *warm, err);
    if (!warm)
        return NULL;
    *warm = (Warm){.jobs = job_config_sandbox(config, (SandboxKind){WARM_PROGRAM, true}),
                   .lock = PTHREAD_MUTEX_INITIALIZER};
    check_launcher(warm, NULL);
    return warm;
}

void warm_free(Warm *warm)
{
    if (!warm)
        return;
    launcher_drop(warm->launcher);
    buf_free(&warm->note);
    buf_free(&warm->fingerprint);
    free(warm);
}

Sandbox *warm_open(Warm *warm, SandboxKind kind)
{
    Sandbox *sandbox = NULL;
    /* The first try may meet a launcher that has ended, or that another thread has just retired. */
    for (int attempt = 0; attempt < 2 && !sandbox && is_of_use(warm, kind); attempt++) {
        check_if_due(warm, false);
        sandbox = fork_from(warm, hold_launcher(warm), kind);
    }
    return sandbox;
}

bool warm_serves(Warm *warm, SandboxKind kind)
{
    HOLDING(&warm->lock);
    return warm->pause_us == 0 && is_of_use(warm, kind);
}

static bool is_check_due(Warm *warm)
{
    HOLDING(&warm->lock);
    return now_us() >= warm->check_us;
}

Sandbox *warm_open_ahead(Warm *warm, SandboxKind kind)
{
    Launcher *launcher = hold_launcher(warm);
    if (launcher && is_check_due(warm)) {
        Error err;
        CLEANUP(plan_release) Plan *plan = compile(warm, &err);
        if (!confirm(warm, plan)) {
            retire(warm, launcher, VIEW_HAS_CHANGED);
            launcher_drop(TAKE(launcher));
        }
    }
    return fork_from(warm, launcher, kind);
}

json_t *warm_describe(Warm *warm)
{
    HOLDING(&warm->lock);
    return json_pack("{ss so sI}", "launch", warm->launcher ? "warm" : "cold", "note",
                     warm->note.size ? json_text(buf_text(&warm->note)) : json_null(), "starts",
                     (json_int_t)warm->starts);
}
