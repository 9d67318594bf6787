#include "runner/executor.h"

#include <signal.h>

#include "runner/cancel.h"

enum {
    ATTEMPTS = 3,
    PAUSE_MS = 100, /* times the attempts so far, for a shortage to pass */
};

int executor_init(Executor *executor, const Policy *policy, uint64_t most, Error *err)
{
    *executor = (Executor){0};
    admission_init(&executor->admission, most);
    if (job_config_init(&executor->config, policy, err) < 0 ||
        !(executor->warm = warm_new(&executor->config, err)))
        return -1;
    executor->spares = spares_new(&executor->config, executor->warm, &executor->admission, err);
    return executor->spares ? 0 : -1;
}

void executor_free(Executor *executor)
{
    spares_free(executor->spares);
    warm_free(executor->warm);
    job_config_free(&executor->config);
}

static int work_in(Executor *executor, const Work *work, Sandbox *sandbox, Slot *slot,
                   JobResults *results, Error *err)
{
    results->was_warm = !sandbox_plan(sandbox);
    int outcome = work_do(work, sandbox, slot, results, err);
    spares_dispose(executor->spares, sandbox);
    return outcome;
}

static int try_once(Executor *executor, const Work *work, int attempt, JobResults *results,
                    Error *err)
{
    CLEANUP(slot_leave) Slot slot = {0};
    uint64_t memory = work->run.memory ?: policy_number(executor->config.policy, OPT_MEMORY);
    if ((work->cancel_fd >= 0 && wait_or_cancel(-1, work->cancel_fd, 0, err) < 0) ||
        admission_enter(&executor->admission, &slot, memory, work->cancel_fd, err) < 0)
        return -1;
    SandboxKind kind = {work_program(work), work_is_single(work)};
    warm_revive(executor->warm);
    Sandbox *sandbox = attempt == 1 ? spares_take(executor->spares, kind) : NULL;
    if (sandbox) {
        int outcome = work_in(executor, work, sandbox, &slot, results, err);
        /* Its init has found that the host has changed since the walls were built. */
        if (outcome == 0 || !same(err->code, "stale"))
            return outcome;
        job_results_free(results);
    }
    /* The last is cold, in case the fault is the launcher's. */
    sandbox = attempt < ATTEMPTS ? warm_open(executor->warm, kind) : NULL;
    sandbox = sandbox ?: job_config_open(&executor->config, kind, err);
    return sandbox ? work_in(executor, work, sandbox, &slot, results, err) : -1;
}

/* A SIGKILL that no limit caused is more often the kernel's OOM killer than the job itself. */
static bool was_killed(const Result *result)
{
    return result && result->status == STATUS_SIGNALED && result->signal == SIGKILL;
}

static bool is_worth_retrying(const JobResults *results, const Error *failure)
{
    if (failure)
        return !same(failure->code, "cancelled") && !same(failure->code, "files") &&
               !same(failure->code, "not_installed");
    return was_killed(results->compile) || was_killed(results->run) || was_killed(results->fetch);
}

/* A trainer scores any status but "Success" as a wrong answer, and does not send the job again. */
int executor_do(Executor *executor, const Work *work, JobResults *results, Error *err)
{
    for (int attempt = 1;; attempt++) {
        int outcome = try_once(executor, work, attempt, results, err);
        spares_replenish(executor->spares);
        if (attempt == ATTEMPTS || !is_worth_retrying(results, outcome < 0 ? err : NULL))
            return outcome;
        job_results_free(results);
        if (wait_or_cancel(-1, work->cancel_fd, attempt * PAUSE_MS, err) < 0)
            return -1;
    }
}
