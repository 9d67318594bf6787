#include "keeper/launch.h"

#include "keeper/services.h"
#include "workspace/environment.h"
#include "workspace/layout.h"
#include "workspace/log.h"

/* A client needs a moment between being handed the door and coming through it. */
#define LEAST_STOP_AFTER_US (UINT64_C(250) * 1000)

static Lifetime lifetime_of(const Keeper *keeper, Purpose purpose)
{
    if (purpose != FOR_CALLS)
        return (Lifetime){0};
    uint64_t usual = store_is_unnamed(keeper->store) ? 0 : DEFAULT_STOP_AFTER_US;
    uint64_t asked = policy_number(keeper->policy, OPT_STOP_AFTER);
    return (Lifetime){.stop_after_us = asked ? MAX(asked, LEAST_STOP_AFTER_US) : usual};
}

static int add_layers(void *state, Plan *plan, Error *err)
{
    const KeeperSite *site = state;
    for (const Service *const *service = services; *service; service++)
        if ((*service)->amend && (*service)->amend(&site->keeper, plan, err) < 0)
            return -1;
    return 0;
}

Sandbox *launch_sandbox(const KeeperSite *site, Purpose purpose, Error *err)
{
    /* A Plan may point into what it was compiled from, and a keeper compiles only a few. */
    static Arena arena;
    const Keeper *keeper = &site->keeper;
    CLEANUP(policy_release) Policy *policy = record_policy(keeper->store, site->record, err);
    if (!policy)
        return NULL;
    /* An answer is a request to the keeper, which takes none until the set-up is over. */
    if (purpose != FOR_CALLS && policy_flag(policy, OPT_ASK) &&
        policy_add(policy, OPT_ASK, "false", NULL, NULL, err) < 0)
        return NULL;
    AUTO_VEC Mounts extra = {0};
    AUTO_VEC Strings variables = {0};
    PlanInputs inputs = {&arena, policy, &extra, &variables, purpose >= FOR_SETUP_WITH_HOSTS};
    for (const Service *const *service = services; *service; service++)
        if ((*service)->prepare && (*service)->prepare(keeper, &inputs, err) < 0)
            return NULL;
    AUTO_VEC Strings warnings = {0};
    environment_warnings(site->record, &arena, &warnings);
    SandboxConfig config = {
        .policy = policy,
        .context = {.program = json_get_text(site->record, "program"),
                    .writable = purpose == FOR_SEALED_SETUP ? WRITABLE_EMPTIED : WRITABLE_AS_ASKED,
                    .still_writable = LAYOUT_PACKAGES,
                    .warnings = &warnings},
        .lifetime = lifetime_of(keeper, purpose),
        .log = log_path(keeper->store, &arena),
        .add_layers = add_layers,
        .state = (void *)site};
    return layout_add(keeper->store, &inputs, &config.context, err) < 0
               ? NULL
               : sandbox_open(&config, err);
}
