#include "run/run.h"

#include "policy/plan.h"

static void close_sandbox(void *sandbox, Result *result UNUSED)
{
    sandbox_close(sandbox);
}

Process *run_start(const Policy *policy, const Command *command, Error *err)
{
    PlanContext context = {.program = command->argv.count ? command->argv.items[0] : NULL};
    Plan *plan = plan_compile(policy, &context, err);
    if (!plan)
        return NULL;
    AUTO_SANDBOX Sandbox *sandbox = sandbox_open(plan, (Lifetime){.single = true}, err);
    if (!sandbox)
        return NULL;
    Process *process = process_start(sandbox, command, err);
    if (process)
        process_set_epilogue(process, close_sandbox, TAKE(sandbox));
    return process;
}

static Process *start_with_default(const Policy *policy, const Command *command, Error *err)
{
    if (policy)
        return run_start(policy, command, err);
    CLEANUP(policy_release) Policy *empty = policy_new();
    if (!empty) {
        fail_memory(err);
        return NULL;
    }
    return run_start(empty, command, err);
}

hutch_process *hutch_spawn(const hutch_policy *policy, const hutch_command *command,
                           hutch_error **error)
{
    Error err;
    Process *process = start_with_default(policy, command, &err);
    if (!process)
        error_export(&err, error);
    return process;
}

hutch_result *hutch_run(const hutch_policy *policy, const hutch_command *command)
{
    Error err;
    Process *process = start_with_default(policy, command, &err);
    return process ? process_finish(process) : result_refused(&err);
}
