#include "runner/warm/admit.h"

#include <sys/stat.h>

#include "backend/ladder.h"
#include "base/pack.h"
#include "base/path.h"
#include "helper/walls/populate.h"
#include "os/file.h"
#include "policy/image/image.h"
#include "policy/image/record.h"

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
    if (plan->image)
        return fail(err, "unserved", "each job needs an overlay of its own on the image");
    if (plan->network)
        return fail(err, "unserved", "the policy has network rules");
    if (admit_rules(plan->policy, err) < 0)
        return -1;
    for (size_t index = 0; index < plan->mounts.count; index++)
        if (admit_mount(&plan->mounts, index, err) < 0)
            return -1;
    return 0;
}

/* When the host replaces a path, a mount of it shows the old one, and one on it is lost. */
static void pack_identity(const Mounts *mounts, size_t index, Buf *out)
{
    AUTO_ARENA Arena arena = {0};
    const Mount *mount = &mounts->items[index];
    const Mount *holder = mounts_holder_of_entry(mounts, index);
    const char *path = mount_has_source(mount) ? mount->source : NULL;
    if (!path && mount->flags & MOUNT_ON_HOST)
        path = holder && mount_has_source(holder)
                   ? path_move(&arena, mount->target, holder->target, holder->source)
                   : mount->target;
    struct stat info;
    FileIdentity identity;
    if (!path || stat(path, &info) < 0 || file_identify(path, &identity) < 0)
        return;
    pack_number(out, (uint64_t)info.st_dev);
    pack_number(out, info.st_ino);
    pack_bytes(out, &identity.born, sizeof identity.born);
}

void warm_fingerprint(const Plan *plan, Buf *out)
{
    pack_texts(out, &plan->env);
    pack_text(out, plan->image ? plan->image->id : NULL);
    vec_each (mount, &plan->mounts) {
        pack_number(out, mount->kind);
        pack_number(out, mount->flags);
        pack_text(out, mount->target);
        pack_text(out, mount->source);
        pack_identity(&plan->mounts, (size_t)(mount - plan->mounts.items), out);
    }
}

Buf present_fingerprint(const JobConfig *config, SandboxKind kind)
{
    Error err;
    SandboxConfig jobs = job_config_sandbox(config, kind);
    image_has_subids(jobs.policy, &jobs.context.subids);
    CLEANUP(plan_release) Plan *plan = plan_compile(jobs.policy, &jobs.context, &err);
    Buf view = {.failed = !plan};
    if (plan)
        warm_fingerprint(plan, &view);
    return view;
}

bool fingerprints_match(const Buf *a, const Buf *b)
{
    return !a->failed && !b->failed && a->size == b->size &&
           memcmp(buf_text(a), buf_text(b), a->size) == 0;
}
