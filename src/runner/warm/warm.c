#include "runner/warm/warm.h"

#include <pthread.h>

#include "base/clock.h"
#include "base/json.h"
#include "os/holding.h"
#include "runner/warm/admit.h"
#include "runner/warm/launcher.h"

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
    bool is_large;     /* forking it costs more than a cold launch */

    /* Only for the thread that is checking */
    Buf fingerprint;
    uint64_t pause_us;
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

/* Also notes the new Plan as the one to compare with. */
static bool has_changed(Warm *warm, const Plan *plan)
{
    AUTO_BUF Buf before = warm->fingerprint;
    Buf *now = &warm->fingerprint;
    *now = (Buf){0};
    warm_fingerprint(plan, now);
    return now->failed || before.size != now->size ||
           memcmp(buf_text(&before), buf_text(now), now->size) != 0;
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

/* Unless the policy is admitted, `err` has the reason. */
static void start(Warm *warm, bool is_admitted, Error *err)
{
    bool is_large = policy_has(warm->jobs.policy, OPT_PRELOAD);
    Buf note = {0};
    Launcher *launcher = is_admitted ? launcher_start(warm->jobs, &note, err) : NULL;
    if (!launcher) {
        buf_free(&note);
        buf_puts(&note, err->message);
    }
    uint64_t longer_us = MIN(MAX(2 * warm->pause_us, FIRST_PAUSE_US), LONGEST_PAUSE_US);
    warm->pause_us = launcher ? 0 : longer_us;

    HOLDING(&warm->lock);
    warm->launcher = launcher;
    warm->is_large = is_large;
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
    if (plan && !has_changed(warm, plan) && running)
        return;
    retire(warm, running, "the view has changed, and a new launcher is starting");
    start(warm, plan != NULL, &err);
}

/* While one thread starts a launcher, the others' jobs take the cold path and do not wait. */
static Launcher *hold_launcher(Warm *warm, bool is_for_python)
{
    pthread_mutex_lock(&warm->lock);
    if (!warm->is_checking && now_us() >= warm->check_us) {
        const Launcher *running = warm->launcher;
        warm->is_checking = true;
        warm->check_us = now_us() + CHECK_INTERVAL_US;
        pthread_mutex_unlock(&warm->lock);
        check_launcher(warm, running);
        pthread_mutex_lock(&warm->lock);
        warm->is_checking = false;
    }
    bool is_of_use = warm->launcher && (is_for_python || !warm->is_large);
    Launcher *held = is_of_use ? launcher_hold(warm->launcher) : NULL;
    pthread_mutex_unlock(&warm->lock);
    return held;
}

Warm *warm_new(const JobConfig *config, Error *err)
{
    Warm *warm = allocate(sizeof *warm, err);
    if (!warm)
        return NULL;
    *warm = (Warm){.jobs = job_config_sandbox(config, WARM_PROGRAM, true),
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

Sandbox *warm_open(Warm *warm, Lifetime lifetime, const char *program)
{
    for (int attempt = 0; attempt < 2; attempt++) {
        Launcher *launcher = hold_launcher(warm, same(program, WARM_PROGRAM));
        if (!launcher)
            break;
        Error err;
        Sandbox *sandbox = launcher_open(launcher, lifetime, &err);
        bool is_stale = !sandbox && same(err.code, "stale");
        if (is_stale)
            retire(warm, launcher, err.message);
        launcher_drop(launcher);
        if (!is_stale)
            return sandbox;
    }
    return NULL;
}

json_t *warm_describe(Warm *warm)
{
    HOLDING(&warm->lock);
    return json_pack("{ss so sI}", "launch", warm->launcher ? "warm" : "cold", "note",
                     warm->note.size ? json_text(buf_text(&warm->note)) : json_null(), "starts",
                     (json_int_t)warm->starts);
}
