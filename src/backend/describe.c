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

void describe_namespaces(const Plan *plan, const Standing *standing, Coverage *coverage)
{
    if (plan->host_network && !standing->landlock_scopes)
        coverage_give_up(coverage, WALL(WALL_IPC),
                         "with --net host the host's abstract sockets are in reach, because this "
                         "kernel's Landlock has no scopes (Linux 6.12 has)");
    if (policy_flag(plan->policy, OPT_ALLOW_NESTING))
        vec_push(&coverage->warnings, "with --allow-nesting Landlock keeps only its scopes, and is "
                                      "no second wall around files");
    if (policy_flag(plan->policy, OPT_ALLOW_NESTING) && geteuid() == 0)
        vec_push(&coverage->warnings, "with --allow-nesting root's commands can leave setuid files "
                                      "and file capabilities in writable folders");
    if (standing->is_host_root)
        vec_push(&coverage->warnings,
                 "root has no idmapped mounts here, so commands keep uid 0 without its "
                 "capabilities: they can read root-only files in view, and --processes is only "
                 "sampled");
    if (standing->is_other_user)
        vec_push(&coverage->warnings, "root has no idmapped mounts here, so commands run as the "
                                      "user who owns the workdir");
    if (standing->without_proc)
        vec_push(&coverage->warnings,
                 "this host refuses a fresh /proc, so there is none inside: programs that read it "
                 "may fail");
}
