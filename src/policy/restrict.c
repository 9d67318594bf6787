/*
 * Sandboxes that may write less than their policy allows. This is done to the arranged mounts and
 * not to the policy, so that compiling still distrusts the folders which its other sandboxes write.
 */
#include "base/path.h"
#include "policy/compile.h"
#include "policy/look.h"

#define EMPTIED_FOLDER_SIZE GIB

static bool writes_to_host(const Mount *mount, const PlanContext *context)
{
    return (mount->kind == MOUNT_WRITE || mount->kind == MOUNT_OVERLAY) &&
           !same(mount->target, context->still_writable ?: "");
}

/* Pins and guards against writing only serve a folder that can be written. */
static bool is_needed(const Mount *mount, const PlanContext *context)
{
    if (mount->flags & MOUNT_ABSENT)
        return mount->kind == MOUNT_HIDE;
    if (mount->kind == MOUNT_TMPFS && same(mount->target, "/dev/shm"))
        return !context->without_shm;
    return mount->kind != MOUNT_PIN;
}

static void make_read_only(Plan *plan, const PlanContext *context)
{
    size_t kept = 0;
    vec_each (mount, &plan->mounts) {
        if (writes_to_host(mount, context)) {
            mount->kind = MOUNT_READ;
            mount->layers = NULL;
        }
        if (is_needed(mount, context))
            plan->mounts.items[kept++] = *mount;
    }
    plan->mounts.count = kept;
    plan->watched.count = plan->held.count = plan->checkouts.count = 0;
}

static Mount emptied(const Mount *folder)
{
    return (Mount){.kind = MOUNT_TMPFS,
                   .flags = MOUNT_IS_FOLDER | (folder->flags & MOUNT_ON_HOST),
                   .target = folder->target,
                   .size = EMPTIED_FOLDER_SIZE,
                   .mode = 0700,
                   .origin = folder->origin,
                   .reason = "emptied for set-up"};
}

static void make_empty(Plan *plan, const PlanContext *context)
{
    size_t kept = 0;
    const char *top = NULL; /* of the emptied folders that the entries have reached */
    vec_each (mount, &plan->mounts) {
        bool is_within = top && path_within(mount->target, top);
        bool is_writable = writes_to_host(mount, context);
        if ((is_within && mount->kind != MOUNT_FILE &&
             (mount->flags & MOUNT_ON_HOST || mount->kind == MOUNT_PIN)) ||
            (is_writable && !(mount->flags & MOUNT_IS_FOLDER)))
            continue;
        if (is_writable && !is_within)
            top = mount->target;
        plan->mounts.items[kept++] = is_writable ? emptied(mount) : *mount;
    }
    plan->mounts.count = kept;
}

int restrict_writes(Plan *plan, const PlanContext *context, Error *err)
{
    const Mount *holder = context->cwd ? mounts_holder_of_path(&plan->mounts, context->cwd) : NULL;
    if (context->cwd && (!holder || (holder->kind != MOUNT_TMPFS && holder->kind != MOUNT_IMAGE))) {
        fail(err, "policy", "jobs need a private folder at %s, which a rule covers", context->cwd);
        return with_fix(err, "show only what they need of /tmp, or keep it elsewhere");
    }
    if (context->writable == WRITABLE_READ_ONLY)
        make_read_only(plan, context);
    else if (context->writable == WRITABLE_EMPTIED)
        make_empty(plan, context);
    return 0;
}
