/* Namespaces, mounts by descriptor, seccomp and Landlock. The work is in linux/stage_native.c. */
#include "backend/backend.h"

#include <stdio.h>
#include <sys/utsname.h>

static pid_t spawn(const Plan *plan UNUSED, int lifeline, Error *err)
{
    return stage_spawn("native", lifeline, err);
}

static void give_up(Coverage *coverage, Wall wall, const char *why)
{
    coverage->enforced &= ~WALL(wall);
    coverage->unenforced |= WALL(wall);
    vec_push(&coverage->warnings, why);
}

static void describe(const Plan *plan, const Standing *standing, Coverage *coverage)
{
    struct utsname system = {0};
    uname(&system);
    snprintf(coverage->version, sizeof coverage->version, "hutch %s on Linux %s", HUTCH_VERSION,
             system.release);
    coverage->enforced = WALL(WALL_COUNT) - 1;
    if (plan->host_network)
        coverage->enforced &= ~WALL(WALL_NETWORK);
    if (plan->host_network && !standing->landlock_scopes)
        give_up(coverage, WALL_IPC,
                "with --net host the host's abstract sockets are in reach, because this kernel's "
                "Landlock has no scopes (Linux 6.12 has)");
    if (policy_flag(plan->policy, OPT_ALLOW_NESTING))
        vec_push(&coverage->warnings,
                 "with --allow-nesting Landlock keeps only its scopes, and is no second wall "
                 "around files");
    if (standing->is_host_root)
        vec_push(&coverage->warnings,
                 "this host allows root no idmapped mounts here, so commands keep uid 0 without "
                 "its capabilities: they can read root-only files in view, and --processes is "
                 "only sampled");
    if (standing->is_other_user)
        vec_push(&coverage->warnings,
                 "this host allows root no idmapped mounts here, so commands run as the user who "
                 "owns the workdir");
}

const Backend native_backend = {.name = "native", .spawn = spawn, .describe = describe};
