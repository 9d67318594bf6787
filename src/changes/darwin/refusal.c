#include "changes/darwin/refusal.h"

#include "changes/image_root.h"

/* No sandbox has any, and all share this. */
struct Overlays {
    char nothing;
};

int refuse_changes(const char *what, Error *err)
{
    fail(err, "unenforceable", "%s needs overlay mounts, which macOS does not have", what);
    return with_fix(err, "work in a copy or a git worktree, or run hutch in a Linux VM");
}

int image_root_is_unchanged(int store UNUSED, Error *err UNUSED)
{
    return 1;
}

bool plan_keeps_changes(const Plan *plan)
{
    return policy_flag(plan->policy, OPT_COW);
}

Overlays *overlays_prepare(Plan *plan, const Keeping *keeping UNUSED, Error *err)
{
    static Overlays none;
    if (!plan_keeps_changes(plan) && !policy_has(plan->policy, OPT_OVERLAY))
        return &none;
    refuse_changes(plan_keeps_changes(plan) ? "--cow" : "--overlay", err);
    return NULL;
}

void overlays_finish(Overlays *overlays UNUSED)
{
}
