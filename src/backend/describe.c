#include "backend/describe.h"

#include <stdio.h>
#include <sys/utsname.h>

void describe_version(Coverage *coverage, const char *what)
{
    struct utsname system = {0};
    uname(&system);
    snprintf(coverage->version, sizeof coverage->version, "%.60s on %.20s %.64s", what,
             system.sysname, system.release);
}

void describe_listener(const Enforcement *enforcement, Coverage *coverage)
{
    if (enforcement->without_internet)
        vec_push(
            &coverage->warnings,
            "not even the allowed hosts and ports are in reach, because a container or sandbox "
            "around hutch has the one seccomp listener that a process can have");
}

bool kernel_is_older_than(unsigned long major, unsigned long minor)
{
    struct utsname system = {0};
    uname(&system);
    char *rest = NULL;
    unsigned long found = strtoul(system.release, &rest, 10);
    return found != major ? found < major : strtoul(rest + (*rest == '.'), NULL, 10) < minor;
}

/* An overlay marks a folder with an attribute to remove it, and only root has one on a tmpfs. */
static void describe_overlays(const Plan *plan, Coverage *coverage)
{
    vec_each (mount, &plan->mounts) {
        if ((mount->kind != MOUNT_OVERLAY && mount->kind != MOUNT_IMAGE) || mount->layers)
            continue;
        if (mount->kind == MOUNT_IMAGE && kernel_is_older_than(6, 6))
            vec_push(&coverage->warnings, "before Linux 6.6, a folder of the image cannot be "
                                          "removed in `run`; a workspace can remove it");
        else if (geteuid() != 0 && kernel_is_older_than(6, 6))
            vec_push(&coverage->warnings,
                     "before Linux 6.6, a folder of the host's cannot be removed from an overlay "
                     "that is thrown away; give the overlay an `upper`");
        return;
    }
}

void describe_cuda_failure(const Plan *plan, Coverage *coverage, const char *warning)
{
    vec_each (mount, &plan->mounts)
        if (mount->kind == MOUNT_DEVICE && same(mount->target, "/dev/nvidiactl"))
            vec_push(&coverage->warnings, warning);
}

void describe_namespaces(const Plan *plan, const Enforcement *enforcement, Coverage *coverage)
{
    if (plan->host_network && !enforcement->landlock_scopes)
        coverage_give_up(coverage, WALL(WALL_IPC),
                         "with --net host the host's abstract sockets are in reach, because this "
                         "kernel's Landlock has no scopes (Linux 6.12 has)");
    if (policy_flag(plan->policy, OPT_ALLOW_NESTING))
        vec_push(&coverage->warnings,
                 "with --allow-nesting Landlock is no second wall around files");
    if (policy_flag(plan->policy, OPT_ALLOW_NESTING) && (geteuid() == 0 || plan->image))
        vec_push(&coverage->warnings, "with --allow-nesting root's commands can leave setuid files "
                                      "and file capabilities in writable folders");
    describe_overlays(plan, coverage);
    if (enforcement->is_host_root)
        vec_push(&coverage->warnings,
                 "root has no idmapped mounts here, so commands keep uid 0 without its "
                 "capabilities: they can read root-only files in view, and without a cgroup "
                 "--processes is only sampled");
    if (enforcement->is_other_user)
        vec_push(&coverage->warnings, "root has no idmapped mounts here, so commands run as the "
                                      "user who owns the workdir");
    if (enforcement->without_proc)
        vec_push(&coverage->warnings,
                 "this host refuses a fresh /proc, so there is none inside: programs that read it "
                 "may fail");
    if (enforcement->without_proc)
        describe_cuda_failure(plan, coverage,
                              CUDA_FAILS "it needs /proc; run hutch outside the container, or "
                                         "with --backend landlock");
}
