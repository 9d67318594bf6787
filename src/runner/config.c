#include "runner/config.h"

/*
 * Jobs would compete for a published port, nobody hears their questions, and a reply has a field
 * for each stream.
 */
static const OptionId left_out[] = {OPT_PUBLISH, OPT_ASK, OPT_MERGE_STDERR};

static int adapt_policy(Policy *policy, const Policy *servers, Error *err)
{
    if ((servers && policy_merge(policy, servers, err) < 0) ||
        policy_add_server_limits(policy, err) < 0)
        return -1;
    for (size_t i = 0; i < COUNT(left_out); i++) {
        policy->total -= policy->values[left_out[i]].count;
        vec_free(&policy->values[left_out[i]]);
    }
    return 0;
}

static int copy_environment(JobConfig *config, Error *err)
{
    Arena *arena = &config->policy->arena;
    for (char **entry = environ; entry && *entry; entry++)
        vec_push(&config->environment, arena_copy(arena, *entry));
    return vec_push(&config->environment, NULL) && !arena->failed ? 0 : fail_memory(err);
}

static int try_out(JobConfig *config, Error *err)
{
    AUTO_SANDBOX Sandbox *sandbox = job_config_open(config, (SandboxKind){.single = true}, err);
    if (!sandbox)
        return -1;
    config->is_in_place = !same(sandbox_plan(sandbox)->cwd, JOB_FOLDER);
    return 0;
}

int job_config_init(JobConfig *config, const Policy *policy, Error *err)
{
    *config = (JobConfig){.policy = check_memory(policy_new(), err)};
    if (!config->policy || adapt_policy(config->policy, policy, err) < 0 ||
        copy_environment(config, err) < 0)
        return -1;
    return try_out(config, err);
}

void job_config_free(JobConfig *config)
{
    policy_free(config->policy);
    vec_free(&config->environment);
}

SandboxConfig job_config_sandbox(const JobConfig *config, SandboxKind kind)
{
    return (SandboxConfig){.policy = config->policy,
                           .context = {.environment = config->environment.items,
                                       .program = kind.program,
                                       .without_workdir = true,
                                       .writable = WRITABLE_READ_ONLY,
                                       .without_shm = config->is_in_place,
                                       .cwd = JOB_FOLDER},
                           .lifetime.single = kind.single};
}

Sandbox *job_config_open(const JobConfig *config, SandboxKind kind, Error *err)
{
    SandboxConfig cold = job_config_sandbox(config, kind);
    return sandbox_open(&cold, err);
}
