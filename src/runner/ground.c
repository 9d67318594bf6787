#include "runner/ground.h"

#include "policy/look.h"
#include "sandbox/sandbox.h"

struct Ground {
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

static int copy_environment(Ground *ground, Error *err)
{
    Arena *arena = &ground->policy->arena;
    for (char **entry = environ; entry && *entry; entry++)
        vec_push(&ground->environment, arena_copy(arena, *entry));
    return vec_push(&ground->environment, NULL) && !arena->failed ? 0 : fail_memory(err);
}

static int try_out(Ground *ground, Error *err)
{
    AUTO_SANDBOX Sandbox *sandbox = ground_open(ground, NULL, true, err);
    if (!sandbox)
        return -1;
    ground->is_in_place = !same(sandbox_plan(sandbox)->cwd, JOB_FOLDER);
    return 0;
}

Ground *ground_new(const Policy *policy, Error *err)
{
    Ground *ground = calloc(1, sizeof *ground);
    if (!ground || !(ground->policy = policy_new()))
        fail_memory(err);
    else if (adapt_policy(ground->policy, policy, err) == 0 && copy_environment(ground, err) == 0 &&
             try_out(ground, err) == 0)
        return ground;
    ground_free(ground);
    return NULL;
}

void ground_free(Ground *ground)
{
    if (!ground)
        return;
    policy_free(ground->policy);
    vec_free(&ground->environment);
    free(ground);
}

const Policy *ground_policy(const Ground *ground)
{
    return ground->policy;
}

/* Pins and guards against writing only serve a folder that can be written. */
static bool is_needed(const Ground *ground, const Mount *mount)
{
    if (mount->flags & MOUNT_ABSENT)
        return mount->kind == MOUNT_HIDE;
    if (mount->kind == MOUNT_TMPFS && same(mount->target, "/dev/shm"))
        return !ground->is_in_place;
    return mount->kind != MOUNT_PIN;
}

/*
 * Done to the Plan and not to the policy, so that compiling still distrusts the folders which the
 * server's other sandboxes can write.
 */
static void share_nothing(const Ground *ground, Plan *plan)
{
    size_t kept = 0;
    vec_each (mount, &plan->mounts) {
        if (mount->kind == MOUNT_WRITE || mount->kind == MOUNT_OVERLAY) {
            mount->kind = MOUNT_READ;
            mount->layers = NULL;
        }
        if (is_needed(ground, mount))
            plan->mounts.items[kept++] = *mount;
    }
    plan->mounts.count = kept;
    plan->watched.count = plan->held.count = plan->checkouts.count = 0;
}

Plan *ground_plan(const Ground *ground, const char *program, Error *err)
{
    PlanContext context = {
        .environment = ground->environment.items, .program = program, .without_workdir = true};
    CLEANUP(plan_release) Plan *plan = plan_compile(ground->policy, &context, err);
    if (!plan)
        return NULL;
    const Mount *holder = mounts_holder_of_path(&plan->mounts, JOB_FOLDER);
    if (!holder || holder->kind != MOUNT_TMPFS) {
        fail(err, "policy", "jobs need a private folder at " JOB_FOLDER ", which a rule covers");
        error_set_fix(err, "show only what they need of /tmp, or keep it elsewhere");
        return NULL;
    }
    share_nothing(ground, plan);
    plan->cwd = JOB_FOLDER;
    return TAKE(plan);
}

Sandbox *ground_open(const Ground *ground, const char *program, bool single, Error *err)
{
    AUTO_SANDBOX Sandbox *sandbox =
        sandbox_prepare(ground->policy, (Lifetime){.single = single}, err);
    Plan *plan = sandbox ? ground_plan(ground, program, err) : NULL;
    return !plan || sandbox_complete(sandbox, plan, err) < 0 ? NULL : TAKE(sandbox);
}
