#include "runner/warm/admit.h"

#include <sys/stat.h>

#include "backend/ladder.h"
#include "base/pack.h"
#include "helper/walls/populate.h"

/* A job could change what the next launcher loads, or what it cannot make anew for each job. */
static int admit_mount(const Mounts *mounts, size_t index, Error *err)
{
    const Mount *mount = &mounts->items[index];
    const Mount *holder = mounts_holder_of_entry(mounts, index);
    if (mount->kind == MOUNT_WRITE || mount->kind == MOUNT_OVERLAY || mount->flags & MOUNT_CACHE)
        return fail(err, "unserved", "jobs can write to %s", mount->target);
    if (mount->kind == MOUNT_TMPFS && !holder && mount->target[1] == '\0')
        return fail(err, "unserved", "the root is a tmpfs");
    if (holder && (holder->kind == MOUNT_PROC || holder->kind == MOUNT_PTS))
        return fail(err, "unserved", "the policy has a rule for %s", mount->target);
    return 0;
}

/* Other sandboxes with this policy could change what a launcher loads, even if jobs cannot. */
static int admit_rules(const Policy *policy, Error *err)
{
    static const OptionId writable[] = {OPT_WORKDIR, OPT_WRITE, OPT_MOUNT_RW};
    for (size_t i = 0; i < COUNT(writable); i++)
        if (policy_has(policy, writable[i]))
            return fail(err, "unserved", "the policy makes %s writable",
                        policy_text(policy, writable[i]));
    if (policy_flag(policy, OPT_ALLOW_NESTING))
        return fail(err, "unserved", "the policy allows nesting");
    return 0;
}

int warm_admit(const Plan *plan, Error *err)
{
    Ladder ladder;
    if (ladder_begin(&ladder, plan->policy, err) < 0)
        return -1;
    if (!same(ladder_backend(&ladder)->name, "native"))
        return fail(err, "unserved", "the backend is %s", ladder_backend(&ladder)->name);
    if (plan->network)
        return fail(err, "unserved", "the policy has network rules");
    if (admit_rules(plan->policy, err) < 0)
        return -1;
    for (size_t index = 0; index < plan->mounts.count; index++)
        if (admit_mount(&plan->mounts, index, err) < 0)
            return -1;
    return 0;
}

void warm_fingerprint(const Plan *plan, Buf *out)
{
    pack_texts(out, &plan->env);
    vec_each (mount, &plan->mounts) {
        struct stat info = {0};
        /* When the host replaces a path, a mount of it shows the old one, and one on it is lost. */
        if (mount_has_source(mount))
            best_effort(stat(mount->source, &info));
        else if (mount->flags & MOUNT_ON_HOST)
            best_effort(stat(mount->target, &info));
        pack_number(out, mount->kind);
        pack_number(out, mount->flags);
        pack_number(out, (uint64_t)info.st_dev);
        pack_number(out, info.st_ino);
        pack_text(out, mount->target);
        pack_text(out, mount->source);
    }
}
