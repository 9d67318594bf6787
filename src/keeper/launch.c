#include "keeper/launch.h"

#include "base/path.h"
#include "keeper/services.h"
#include "workspace/environment.h"
#include "workspace/layout.h"

#define DEFAULT_STOP_AFTER_US (UINT64_C(3600) * 1000 * 1000)
/* A client needs a moment between being handed the door and coming through it. */
#define LEAST_STOP_AFTER_US (UINT64_C(250) * 1000)
#define SEALED_FOLDER_SIZE GIB

static bool is_written_by_calls(const Mount *mount)
{
    return (mount->kind == MOUNT_WRITE || mount->kind == MOUNT_OVERLAY) &&
           !same(mount->target, LAYOUT_PACKAGES);
}

/* Puts an empty folder in place of each writable one, and leaves out writable files. */
static void seal(Plan *plan)
{
    size_t kept = 0;
    const char *emptied = NULL;
    vec_each (mount, &plan->mounts) {
        Mount entry = *mount;
        if (emptied && path_within(entry.target, emptied) && entry.kind != MOUNT_FILE &&
            (entry.flags & MOUNT_ON_HOST || entry.kind == MOUNT_PIN))
            continue;
        if (is_written_by_calls(&entry)) {
            if (!(entry.flags & MOUNT_IS_FOLDER))
                continue;
            if (!emptied || !path_within(entry.target, emptied))
                emptied = entry.target;
            entry = (Mount){.kind = MOUNT_TMPFS,
                            .flags = MOUNT_IS_FOLDER | (entry.flags & MOUNT_ON_HOST),
                            .target = entry.target,
                            .size = SEALED_FOLDER_SIZE,
                            .mode = 0700,
                            .origin = entry.origin,
                            .reason = "emptied for set-up"};
        }
        plan->mounts.items[kept++] = entry;
    }
    plan->mounts.count = kept;
}

static Plan *compile(const KeeperSite *site, Purpose purpose, Arena *arena, Error *err)
{
    const Keeper *keeper = &site->keeper;
    CLEANUP(policy_release) Policy *policy = record_policy(keeper->store, site->record, err);
    if (!policy)
        return NULL;
    AUTO_VEC Mounts extra = {0};
    AUTO_VEC Strings variables = {0};
    Blueprint blueprint = {arena, policy, &extra, &variables, purpose >= FOR_SETUP_WITH_HOSTS};
    for (const Service *const *service = services; *service; service++)
        if ((*service)->prepare && (*service)->prepare(keeper, &blueprint, err) < 0)
            return NULL;
    PlanContext context = {.program = json_get_text(site->record, "program")};
    return layout_compile(keeper->store, &blueprint, context, err);
}

static Lifetime lifetime_of(const Keeper *keeper, Purpose purpose)
{
    if (purpose != FOR_CALLS)
        return (Lifetime){0};
    uint64_t usual = store_is_unnamed(keeper->store) ? 0 : DEFAULT_STOP_AFTER_US;
    uint64_t asked = policy_number(keeper->policy, OPT_STOP_AFTER);
    return (Lifetime){.stop_after_us = asked ? MAX(asked, LEAST_STOP_AFTER_US) : usual};
}

Sandbox *launch_sandbox(const KeeperSite *site, Purpose purpose, Error *err)
{
    /* A Plan may point into what it was compiled from, and a keeper compiles only a few. */
    static Arena arena;
    CLEANUP(plan_release) Plan *plan = compile(site, purpose, &arena, err);
    if (!plan)
        return NULL;
    environment_warn(site->record, plan);
    for (const Service *const *service = services; *service; service++)
        if ((*service)->amend && (*service)->amend(&site->keeper, plan, err) < 0)
            return NULL;
    if (purpose == FOR_SEALED_SETUP)
        seal(plan);
    return sandbox_open(TAKE(plan), lifetime_of(&site->keeper, purpose), err);
}
