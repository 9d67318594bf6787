#include "workspace/run.h"

#include "policy/profile/home.h"
#include "sandbox/widen/widen.h"
#include "workspace/listed_run.h"
#include "workspace/log.h"
#include "workspace/review/kept_run.h"

static const Policy default_policy;

typedef struct {
    const char *program; /* only until the command has started */
    /* What must be undone when the command has ended, in this order. */
    Sandbox *sandbox;
    Overlays *overlays;
    KeptRun *kept;
    ListedRun *listed;
} Run;

/* The Process has heard neither of a relay nor of monitors that came after its start. */
static void report_grants(const Run *run, Result *result)
{
    listed_run_stop(run->listed);
    if (result && !sandbox_plan(run->sandbox)->network)
        result_add_network(result, sandbox_ticket(run->sandbox)->relay, 0);
    sandbox_stop(run->sandbox);
    sandbox_settle_paths(run->sandbox, result);
}

static void finish(void *context, Result *result)
{
    Run *run = context;
    if (run->listed)
        report_grants(run, result);
    sandbox_close(run->sandbox);
    listed_run_free(run->listed);
    overlays_finish(run->overlays);
    kept_run_finish(run->kept, result);
    free(run);
}

static int add_layers(void *state, Plan *plan, Error *err)
{
    Run *run = state;
    if (home_make(plan, err) < 0)
        return -1;
    if (plan_keeps_changes(plan) && !(run->kept = kept_run_new(plan, run->program, err)))
        return -1;
    run->overlays = overlays_prepare(plan, run->kept ? kept_run_keeping(run->kept) : NULL, err);
    return run->overlays ? 0 : -1;
}

static void log_command(const Run *run, Process *process, const Command *command)
{
    AUTO_ARENA Arena arena = {0};
    process_log_to(process, log_path(listed_run_store(run->listed), &arena), command);
}

int run_list(Process *process, const Command *command, Error *err)
{
    Run *run = process_epilogue_context(process, finish);
    if (!run || run->listed)
        return 0;
    if (!(run->listed = listed_run_new(run->sandbox, err)))
        return -1;
    log_command(run, process, command);
    return 0;
}

/* For --ask: without a name nobody could answer, and then the command must not start. */
static Process *start_listed(Run *run, const SandboxConfig *config, const Command *command,
                             Error *err)
{
    if (!(run->sandbox = sandbox_open(config, err)) ||
        !(run->listed = listed_run_new(run->sandbox, err)))
        return NULL;
    Process *process = process_start(run->sandbox, command, err);
    if (process)
        log_command(run, process, command);
    return process;
}

const Store *run_store(const Process *process)
{
    const Run *run = process_epilogue_context(process, finish);
    return run && run->listed ? listed_run_store(run->listed) : NULL;
}

Process *run_start_in(const Policy *policy, const PlanContext *context, const Command *command,
                      Error *err)
{
    Run *run = calloc(1, sizeof *run);
    if (!run) {
        fail_memory(err);
        return NULL;
    }
    run->program = context->program;
    bool asks = policy_flag(policy, OPT_ASK);
    if (asks || policy_flag(policy, OPT_COW))
        kept_run_make_state_folder();
    SandboxConfig config = {
        policy, *context, {.single = true}, .add_layers = add_layers, .state = run};
    Process *process = asks ? start_listed(run, &config, command, err)
                            : process_start_first(&config, command, &run->sandbox, err);
    if (!process) {
        finish(run, NULL);
        return NULL;
    }
    process_set_epilogue(process, finish, run);
    return process;
}

Process *run_start(const Policy *policy, const Command *command, Error *err)
{
    PlanContext context = {.program = command->argv.count ? command->argv.items[0] : NULL};
    return run_start_in(policy, &context, command, err);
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
