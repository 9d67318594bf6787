#include "policy/plan.h"

#include "base/path.h"
#include "policy/beside.h"
#include "policy/compile.h"
#include "policy/git/git.h"
#include "policy/git/wrapper/wrapper.h"
#include "policy/held.h"
#include "policy/host.h"
#include "policy/image/image.h"
#include "policy/look.h"
#include "policy/network/network.h"
#include "policy/network/sockets.h"
#include "policy/secrets/secrets.h"
#include "policy/survey.h"
#include "policy/toolchain/caches.h"
#include "policy/toolchain/known_hosts.h"
#include "policy/toolchain/toolchain.h"
#include "policy/variable.h"

#define DEFAULT_MAX_OUTPUT (64 * MIB)

void limits_apply(Limits *limits, const Policy *policy)
{
    const struct {
        OptionId id;
        uint64_t *limit;
    } fields[] = {
        {OPT_TIMEOUT, &limits->timeout_us},    {OPT_IDLE_TIMEOUT, &limits->idle_timeout_us},
        {OPT_CPU_TIME, &limits->cpu_time_us},  {OPT_MEMORY, &limits->memory},
        {OPT_PROCESSES, &limits->processes},   {OPT_FILE_SIZE, &limits->file_size},
        {OPT_OPEN_FILES, &limits->open_files}, {OPT_MAX_OUTPUT, &limits->max_output},
    };
    for (size_t at = 0; at < COUNT(fields); at++)
        if (policy_has(policy, fields[at].id))
            *fields[at].limit = policy_number(policy, fields[at].id);
}

Limits limits_of(const Policy *policy)
{
    Limits limits = {.max_output = DEFAULT_MAX_OUTPUT, .processes = DEFAULT_PROCESSES};
    limits_apply(&limits, policy);
    return limits;
}

static int check_variables(const Policy *policy, Error *err)
{
    policy_each (unset, policy, OPT_UNSET_ENV) {
        if (ends_with(unset->text, "*"))
            continue;
        policy_each (given, policy, OPT_ENV)
            if (variable_matches(given->text, unset->text)) {
                fail(err, "policy",
                     "two rules contradict each other: --env %.60s and --unset-env %.60s",
                     unset->text, unset->text);
                return with_fix(err, "remove one");
            }
    }
    return 0;
}

/* The init finds the commands' processes there. Without it, limits would quietly not hold. */
static int check_proc_stays(const View *view, Error *err)
{
    vec_each (rule, &view->rules)
        if (same(rule->target, "/proc")) {
            fail(err, "policy", "/proc cannot be hidden or replaced: hutch keeps the limits by it");
            return with_fix(err, "leave that rule out, or hide single files in /proc");
        }
    return 0;
}

static int gather(View *view, const Caller *caller, const PlanContext *context, Plan *plan,
                  Error *err)
{
    if (path_rules_add(view, caller, context, err) < 0 || check_proc_stays(view, err) < 0)
        return -1;
    if (!view->image) {
        system_add(view, caller, context);
        etc_add(view);
    }
    if (network_add(view, &plan->network, err) < 0 ||
        (view->image && image_add(view, plan, err) < 0))
        return -1;
    survey_project(view, NULL);
    git_add(view);
    held_add(view);
    if (!view->image) {
        toolchains_add(view);
        caches_add(view, context, caller->private_home);
        known_hosts_add(view);
        accounts_add(view, caller);
    }
    if (interpreter_add(view, err) < 0 || gpu_add(view, err) < 0)
        return -1;
    secrets_add(view, &plan->secret_scope);
    if (!view->image)
        system_fit(view);
    sockets_guard(view);
    beside_guard(view);
    credentials_guard(view);
    git_wrapper_add(view);
    return 0;
}

static bool can_start_in(const Plan *plan, Arena *arena, const char *path, Origin least)
{
    Sight sight;
    look_inside(arena, &plan->mounts, path, &sight);
    return sight.kind == SIGHT_FOUND && sight.holder->origin >= least &&
           sight.holder->kind != MOUNT_HIDE;
}

static const char *choose_start(View *view, const Plan *plan, const char *passed_over)
{
    if (view->workdir)
        return view->workdir_at;
    if (view->image)
        return view->image->workdir;
    if (passed_over && can_start_in(plan, view->arena, passed_over, FROM_USER))
        return passed_over;
    if (passed_over)
        view_warn(view,
                  "%s is not shown unasked, so the command starts in an empty read-only folder; "
                  "start in a project's folder, or pass --workdir %s",
                  view_quote(view, passed_over), view_quote(view, passed_over));
    if (mounts_find(&plan->mounts, NO_WORKDIR, strlen(NO_WORKDIR)))
        return NO_WORKDIR;
    return can_start_in(plan, view->arena, plan->home, FROM_TOOLCHAIN) ? plan->home : "/";
}

static int compile(View *view, const PlanContext *context, Plan *plan, Error *err)
{
    if (check_variables(view->policy, err) < 0 || image_choose(view, context, plan, err) < 0)
        return -1;
    plan->limits = limits_of(view->policy);
    plan->host_network = network_is_host(view->policy);

    Caller caller;
    const char *passed_over = NULL;
    caller_identify(view, &caller);
    plan->state = caller.state;
    credentials_list(view, &caller);
    if (workdir_choose(view, context, &passed_over, err) < 0 ||
        gather(view, &caller, context, plan, err) < 0 || arrange(view, plan, err) < 0 ||
        interpreter_check(view, plan, err) < 0)
        return -1;

    plan->checkouts = view->checkouts;
    view->checkouts = (Checkouts){0};
    plan->tools = view->tools_seen;
    plan->shared_caches = view->shared_caches;
    plan->home = caller.private_home;
    plan->workdir = view->workdir;
    plan->workdir_at = view->workdir_at;
    plan->cwd = choose_start(view, plan, passed_over);
    environment_build(view, &caller, context, plan);
    vec_each (warning, &view->warnings)
        vec_push(&plan->warnings, *warning);
    for (size_t i = 0; context->warnings && i < context->warnings->count; i++)
        vec_push(&plan->warnings, arena_copy(view->arena, context->warnings->items[i]));
    plan->cwd = context->cwd ?: plan->cwd;
    return restrict_writes(plan, context, err);
}

static bool ran_out_of_memory(const View *view, const Plan *plan)
{
    return plan->arena.failed || view->rules.failed || view->guards.failed ||
           view->writable.failed || view->variables.failed || view->warnings.failed ||
           view->steered.failed || plan->env.failed || plan->dropped_env.failed ||
           plan->watched.failed || plan->written.failed || plan->held.failed ||
           plan->warnings.failed || plan->checkouts.failed || view->repositories.failed ||
           view->secret_files.failed || view->settings_folders.failed || view->sockets.failed;
}

static void view_free(View *view)
{
    vec_free(&view->rules);
    vec_free(&view->guards);
    vec_free(&view->writable);
    vec_free(&view->variables);
    vec_free(&view->checkouts);
    vec_free(&view->warnings);
    vec_free(&view->steered);
    vec_free(&view->credentials);
    vec_free(&view->repositories);
    vec_free(&view->secret_files);
    vec_free(&view->settings_folders);
    vec_free(&view->sockets);
    vec_free(&view->listed_tops);
}

Plan *plan_compile(const Policy *policy, const PlanContext *context, Error *err)
{
    static const PlanContext no_context;
    static const char *const no_variables[] = {NULL};
    context = context ?: &no_context;

    CLEANUP(plan_release) Plan *plan = calloc(1, sizeof *plan);
    if (!plan || !(plan->policy = policy_new())) {
        fail_memory(err);
        return NULL;
    }
    if (policy && policy_merge(plan->policy, policy, err) < 0)
        return NULL;

    CLEANUP(view_free) View view = {
        .arena = &plan->arena,
        .policy = plan->policy,
        .environment = context->environment ?: (const char *const *)environ ?: no_variables,
        .program = context->program,
    };
    host_forget_trouble();
    int status = compile(&view, context, plan, err);
    if (host_check_trouble(err) < 0)
        status = -1;
    if (ran_out_of_memory(&view, plan))
        status = fail_memory(err);
    return status < 0 ? NULL : TAKE(plan);
}

void plan_free(Plan *plan)
{
    if (!plan)
        return;
    policy_free(plan->policy);
    vec_free(&plan->mounts);
    buf_free(&plan->secret_scope);
    vec_free(&plan->env);
    vec_free(&plan->dropped_env);
    vec_free(&plan->watched);
    vec_free(&plan->written);
    vec_free(&plan->held);
    vec_free(&plan->checkouts);
    vec_free(&plan->warnings);
    arena_free(&plan->arena);
    free(plan);
}
