#include "workspace/run.h"

#include "workspace/review/kept_run.h"

static const Policy default_policy;

/* What must be undone when the command has ended, in this order. */
typedef struct {
    Sandbox *sandbox;
    Overlays *overlays;
    KeptRun *kept;
} Run;

static void finish(void *context, Result *result)
{
    Run *run = context;
    sandbox_close(run->sandbox);
    overlays_finish(run->overlays);
    kept_run_finish(run->kept, result);
    free(run);
}

static int prepare_overlays(Run *run, Plan *plan, const char *program, Error *err)
{
    if (plan_keeps_changes(plan) && !(run->kept = kept_run_new(plan, program, err)))
        return -1;
    run->overlays = overlays_prepare(plan, run->kept ? kept_run_keeping(run->kept) : NULL, err);
    return run->overlays ? 0 : -1;
}

/* The state folder may be needed during the call, and a Plan can hide it only if it exists. */
static Plan *compile(const Policy *policy, const PlanContext *context, Error *err)
{
    if (policy_flag(policy, OPT_COW))
        kept_run_make_state_folder();
    Plan *plan = plan_compile(policy, context, err);
    if (!plan || !strings_contain(&plan->watched, plan->state))
        return plan;
    plan_free(plan);
    kept_run_make_state_folder();
    return plan_compile(policy, context, err);
}

static Process *open_and_start(Run *run, const Policy *policy, const Command *command, Error *err)
{
    run->sandbox = sandbox_prepare(policy, (Lifetime){.single = true}, err);
    if (!run->sandbox)
        return NULL;
    PlanContext context = {.program = command->argv.count ? command->argv.items[0] : NULL};
    CLEANUP(plan_release) Plan *plan = compile(policy, &context, err);
    if (!plan || prepare_overlays(run, plan, context.program, err) < 0)
        return NULL;
    return process_start_first(run->sandbox, TAKE(plan), command, err);
}

Process *run_start(const Policy *policy, const Command *command, Error *err)
{
    Run *run = calloc(1, sizeof *run);
    if (!run) {
        fail_memory(err);
        return NULL;
    }
    Process *process = open_and_start(run, policy, command, err);
    if (process)
        process_set_epilogue(process, finish, run);
    else
        finish(run, NULL);
    return process;
}

hutch_process *hutch_spawn(const hutch_policy *policy, const hutch_command *command,
                           hutch_error **error)
{
    Error err;
    Process *process = run_start(policy ?: &default_policy, command, &err);
    if (!process)
        error_export(&err, error);
    return process;
}

hutch_result *hutch_run(const hutch_policy *policy, const hutch_command *command)
{
    Error err;
    Process *process = run_start(policy ?: &default_policy, command, &err);
    return process ? process_finish(process) : result_refused(&err);
}
