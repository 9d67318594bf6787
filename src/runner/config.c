#include "runner/config.h"

#include "policy/look.h"
#include "sandbox/sandbox.h"

struct JobConfig {
    Policy *policy;
    Strings environment; /* ends with NULL; the strings are in the policy's arena */
    bool is_in_place;    /* the backend cannot mount, so its /dev/shm would be the host's */
};

/* Jobs would compete for a published port, and a reply has a field for each stream. */
static const OptionId left_out[] = {OPT_PUBLISH, OPT_MERGE_STDERR};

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
    AUTO_SANDBOX Sandbox *sandbox = job_config_open(config, NULL, true, err);
    if (!sandbox)
        return -1;
    config->is_in_place = !same(sandbox_plan(sandbox)->cwd, JOB_FOLDER);
    return 0;
}

JobConfig *job_config_new(const Policy *policy, Error *err)
{
    JobConfig *config = calloc(1, sizeof *config);
    if (!config || !(config->policy = policy_new()))
        fail_memory(err);
    else if (adapt_policy(config->policy, policy, err) == 0 && copy_environment(config, err) == 0 &&
             try_out(config, err) == 0)
        return config;
    job_config_free(config);
    return NULL;
}

void job_config_free(JobConfig *config)
{
    if (!config)
        return;
    policy_free(config->policy);
    vec_free(&config->environment);
    free(config);
}

const Policy *job_config_policy(const JobConfig *config)
{
    return config->policy;
}

/* Pins and guards against writing only serve a folder that can be written. */
static bool is_needed(const JobConfig *config, const Mount *mount)
{
    if (mount->flags & MOUNT_ABSENT)
        return mount->kind == MOUNT_HIDE;
    if (mount->kind == MOUNT_TMPFS && same(mount->target, "/dev/shm"))
        return !config->is_in_place;
    return mount->kind != MOUNT_PIN;
}

/*
 * Done to the Plan and not to the policy, so that compiling still distrusts the folders which the
 * server's other sandboxes can write.
 */
static void share_nothing(const JobConfig *config, Plan *plan)
{
    size_t kept = 0;
    vec_each (mount, &plan->mounts) {
        if (mount->kind == MOUNT_WRITE || mount->kind == MOUNT_OVERLAY) {
            mount->kind = MOUNT_READ;
            mount->layers = NULL;
        }
        if (is_needed(config, mount))
            plan->mounts.items[kept++] = *mount;
    }
    plan->mounts.count = kept;
    plan->watched.count = plan->held.count = plan->checkouts.count = 0;
}

Plan *job_config_plan(const JobConfig *config, const char *program, Error *err)
{
    PlanContext context = {
        .environment = config->environment.items, .program = program, .without_workdir = true};
    CLEANUP(plan_release) Plan *plan = plan_compile(config->policy, &context, err);
    if (!plan)
        return NULL;
    const Mount *holder = mounts_holder_of_path(&plan->mounts, JOB_FOLDER);
    if (!holder || holder->kind != MOUNT_TMPFS) {
        fail(err, "policy", "jobs need a private folder at " JOB_FOLDER ", which a rule covers");
        error_set_fix(err, "show only what they need of /tmp, or keep it elsewhere");
        return NULL;
    }
    share_nothing(config, plan);
    plan->cwd = JOB_FOLDER;
    return TAKE(plan);
}

Sandbox *job_config_open(const JobConfig *config, const char *program, bool single, Error *err)
{
    AUTO_SANDBOX Sandbox *sandbox =
        sandbox_prepare(config->policy, (Lifetime){.single = single}, err);
    Plan *plan = sandbox ? job_config_plan(config, program, err) : NULL;
    return !plan || sandbox_complete(sandbox, plan, err) < 0 ? NULL : TAKE(sandbox);
}
