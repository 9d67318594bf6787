/* No namespaces: Landlock and seccomp alone. The work is in linux/stage_in_place.c. */
#include <stdio.h>

#include "backend/describe.h"
#include "backend/in_place.h"
#include "backend/ladder.h"
#include "os/landlock_abi.h"
#include "policy/network/network.h"

static int admit_rules(const Plan *plan, Error *err)
{
    const Mount *rule = in_place_find_restriction(plan, FROM_USER);
    if (rule) {
        fail(err, "unenforceable",
             "the landlock backend cannot restrict %s, because Landlock has no rule that takes "
             "rights away beneath an allowed folder",
             rule->target);
        return with_fix(err,
                        "allow only what lies beside it, or accept that: --isolation preferred");
    }
    if (policy_flag(plan->policy, OPT_ALLOW_NESTING)) {
        fail(err, "unenforceable",
             "the landlock backend cannot do --allow-nesting, because "
             "Landlock forbids mounting");
        return with_fix(err, "leave it out; hutch with --backend landlock runs inside without it");
    }
    return 0;
}

static int admit(const Plan *plan, Error *err)
{
    Isolation isolation;
    if (in_place_admit(plan, "landlock", err) < 0 ||
        isolation_of(plan->policy, &isolation, err) < 0)
        return -1;
    int abi = landlock_abi();
    if (abi > 0 && abi < LANDLOCK_ABI_TCP && plan->network && plan->network->reaches_out) {
        fail(err, "unenforceable",
             "the landlock backend cannot hold network rules, because this "
             "kernel's Landlock does not know ports");
        return with_fix(err, "use Linux 6.7 or later");
    }
    return isolation == ISOLATION_REQUIRED ? admit_rules(plan, err) : 0;
}

static void describe_gpu(const Plan *plan, const Enforcement *enforcement, Coverage *coverage)
{
    if (enforcement->is_host_root && !in_place_lets_root_write_proc(plan))
        describe_cuda_failure(plan, coverage,
                              CUDA_FAILS "it names its threads in /proc, which root's commands may "
                                         "not write; run hutch as another user");
    if (enforcement->landlock_abi < LANDLOCK_ABI_UNIX)
        describe_cuda_failure(plan, coverage,
                              CUDA_FAILS "it makes a Unix socket, which this backend allows only "
                                         "from Landlock ABI 9 on; use the native backend");
}

static void describe(const Plan *plan, const Launched *launched, Coverage *coverage)
{
    const Enforcement *enforcement = &launched->enforcement;
    char name[32];
    snprintf(name, sizeof name, "Landlock ABI %d", enforcement->landlock_abi);
    describe_version(coverage, name);
    coverage_give_up(coverage, WALL(WALL_PROCESSES) | WALL(WALL_IPC),
                     "without namespaces, commands see the host's processes, share its /dev/shm, "
                     "and can change modes and times of the user's files outside");
    if (in_place_lost_guards(launched))
        coverage_give_up(coverage, WALL(WALL_PROTECTED_PATHS),
                         "paths beneath an allowed folder, such as git's hooks and configuration, "
                         "are not protected");
    if (!enforcement->landlock_scopes)
        vec_push(&coverage->warnings, "commands can signal the user's other processes, and the "
                                      "init, because this kernel's Landlock has no scopes");
    if (enforcement->landlock_abi < LANDLOCK_ABI_TRUNCATE)
        coverage_give_up(coverage, WALL(WALL_FILES),
                         "commands can empty the user's files outside, because this kernel's "
                         "Landlock does not know truncation");
    describe_listener(enforcement, coverage);
    describe_gpu(plan, enforcement, coverage);
    if (enforcement->is_other_user)
        vec_push(&coverage->warnings, "commands run as the user who owns the workdir");
}

const Backend landlock_backend = {
    .name = "landlock",
    .is_in_place = true,
    .needs_proxy = true,
    .admit = admit,
    .describe = describe,
};
