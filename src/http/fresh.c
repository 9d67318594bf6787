#include "http/fresh.h"

#include "workspace/run.h"

/* Nobody could review the changes, so a copy-on-write workdir becomes an overlay like any other. */
Process *fresh_start(const Policy *policy, const Command *command, Error *err)
{
    const PlanContext context = {.without_workdir = true};
    if (!policy_flag(policy, OPT_COW))
        return run_start_in(policy, &context, command, err);
    CLEANUP(policy_release) Policy *copy = policy_copy(policy, err);
    if (!copy || policy_add(copy, OPT_COW, "false", NULL, NULL, err) < 0 ||
        policy_add(copy, OPT_OVERLAY, policy_text(policy, OPT_WORKDIR), NULL, NULL, err) < 0)
        return NULL;
    return run_start_in(copy, &context, command, err);
}

/* The command need not exist: that it was tried shows that the walls stand. */
int fresh_check(const Policy *policy, Limits *limits, bool *has_mounts, Error *err)
{
    AUTO_COMMAND Command *command = command_new((const char *[]){"/bin/true", NULL});
    if (!command)
        return fail_memory(err);
    AUTO_PROCESS Process *process = fresh_start(policy, command, err);
    if (!process)
        return -1;
    AUTO_RESULT Result *result = process_finish(TAKE(process));
    const char *backend = json_get_text(result->sandbox, "backend") ?: "";
    *has_mounts = same(backend, "native") || same(backend, "bwrap");
    *limits = limits_of(policy);
    return 0;
}
