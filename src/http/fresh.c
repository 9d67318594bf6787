#include "http/fresh.h"

#include "changes/overlays.h"

typedef struct {
    Sandbox *sandbox;
    Overlays *overlays;
} Fresh;

static void fresh_close(Fresh *fresh)
{
    sandbox_close(fresh->sandbox);
    overlays_finish(fresh->overlays);
}

/* Nobody could review the changes, so the workdir becomes an overlay like any other. */
static Plan *compile(const Policy *policy, Error *err)
{
    const PlanContext context = {.without_workdir = true};
    if (!policy_flag(policy, OPT_COW))
        return plan_compile(policy, &context, err);
    CLEANUP(policy_release) Policy *copy = policy_copy(policy, err);
    if (!copy || policy_add(copy, OPT_COW, "false", NULL, NULL, err) < 0 ||
        policy_add(copy, OPT_OVERLAY, policy_text(policy, OPT_WORKDIR), NULL, NULL, err) < 0)
        return NULL;
    return plan_compile(copy, &context, err);
}

static int fresh_open(Fresh *fresh, const Policy *policy, Error *err)
{
    fresh->sandbox = sandbox_prepare(policy, (Lifetime){.single = true}, err);
    CLEANUP(plan_release) Plan *plan = fresh->sandbox ? compile(policy, err) : NULL;
    if (!plan || !(fresh->overlays = overlays_prepare(plan, NULL, err)))
        return -1;
    return sandbox_complete(fresh->sandbox, TAKE(plan), err);
}

static void finish(void *fresh, Result *result UNUSED)
{
    fresh_close(fresh);
    free(fresh);
}

Process *fresh_start(const Policy *policy, const Command *command, Error *err)
{
    Fresh *fresh = calloc(1, sizeof *fresh);
    if (!fresh) {
        fail_memory(err);
        return NULL;
    }
    Process *process =
        fresh_open(fresh, policy, err) < 0 ? NULL : process_start(fresh->sandbox, command, err);
    if (process)
        process_set_epilogue(process, finish, fresh);
    else
        finish(fresh, NULL);
    return process;
}

int fresh_check(const Policy *policy, Limits *limits, Error *err)
{
    CLEANUP(fresh_close) Fresh fresh = {0};
    if (fresh_open(&fresh, policy, err) < 0)
        return -1;
    *limits = sandbox_plan(fresh.sandbox)->limits;
    return 0;
}
