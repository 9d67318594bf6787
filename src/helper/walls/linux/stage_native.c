/*
 * The native walls. One process builds them all, as PID 1 of the new namespaces, and then serves as
 * the init. It comes to be in one of two ways:
 *
 * - The library spawns hutch-init, which unshares, clones the init as the host's child, and exits.
 * - `hutch run` clones itself straight into the namespaces; see helper/own_init.h.
 */
#include "helper/walls/linux/stage_native.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "helper/init/network.h"
#include "helper/init/oom.h"
#include "helper/init/serve.h"
#include "helper/stages.h"
#include "helper/walls/linux/lockdown.h"
#include "helper/walls/linux/namespaces.h"
#include "helper/walls/linux/view.h"
#include "os/linux/proc.h"
#include "os/linux/syscalls.h"
#include "wire/monitor.h"

typedef struct {
    Enforcement enforcement;
    int for_repairs[REPAIR_FDS];
} Walls;

static void walls_close(Walls *walls)
{
    for (size_t i = 0; i < REPAIR_FDS; i++)
        close_fd(&walls->for_repairs[i]);
}

/* Up to receive_plan nothing needs the Plan, so it is done while the host compiles that. */
static int enter_view(Setup *setup, Identity *identity, Walls *walls, Error *err)
{
    int *namespace = &walls->for_repairs[REPAIR_NAMESPACE];
    if ((*namespace = openat(identity->host_proc, "self/ns/mnt", O_RDONLY | O_CLOEXEC)) < 0)
        return fail_errno_as(err, "binds", "open the mount namespace");
    Maker maker = {.setup = setup, .identity = identity, .enforcement = &walls->enforcement};
    mode_t commands_umask = umask(0);
    /* No file can be made before our ids are mapped. */
    if ((identity_waits_for_maps(identity, setup) && receive_plan(setup, err) < 0) ||
        view_prepare(&maker.base_mounts, err) < 0 || receive_plan(setup, err) < 0 ||
        (walls->for_repairs[REPAIR_STOCK] = view_build(setup, maker, err)) < 0)
        return -1;
    umask(commands_umask);
    if ((walls->for_repairs[REPAIR_ROOT] = open("/", O_PATH | O_CLOEXEC)) < 0)
        return fail_errno(err, "open the new root");
    return 0;
}

static int open_ports(Setup *setup, Error *err)
{
    AUTO_CLOSE int link = take_fd(&setup->network_link);
    return link < 0 ? 0 : network_prepare(&setup->network, link, err);
}

static int build_walls(Setup *setup, Identity *identity, Error *err)
{
    AUTO_CLOSE int host_proc = identity->host_proc;
    CLEANUP(walls_close)
    Walls walls = {
        {.is_host_root = identity->is_host_root, .is_other_user = identity->kind == AS_OWNER},
        {-1, -1, -1}};
    oom_prepare(host_proc);
    if (enter_namespaces(setup, host_proc, err) < 0 ||
        enter_view(setup, identity, &walls, err) < 0 || open_ports(setup, err) < 0 ||
        lockdown(setup, (Lockdown){identity, identity->was_root}, &walls.enforcement, err) < 0)
        return -1;
    /* The init alone keeps a way to the host's /proc, to find the commands' processes by. */
    proc_use_hosts(walls.enforcement.without_proc ? take_fd(&host_proc) : -1);
    Buf body = {.data = (char *)&walls.enforcement, .size = sizeof walls.enforcement};
    if (frame_send(LIFELINE_FD, MESSAGE_READY, &body, walls.for_repairs, REPAIR_FDS) < 0)
        return fail_errno(err, "report to the host");
    return 0;
}

int native_init(Setup *setup, Identity *identity, Error *err)
{
    /* RLIMIT_NPROC counts each user's processes apart. */
    bool has_one_user = setup->traits.image_ids != IMAGE_SUBORDINATE_IDS;
    Service service = {.setup = setup,
                       .is_alone = true,
                       .kernel_counts_processes = has_one_user && !identity->is_host_root,
                       .open_files = raise_open_files(),
                       .confine = drop_capabilities};
    return build_walls(setup, identity, err) < 0 ? -1 : serve(&service);
}

int stage_native(Setup *setup, Error *err)
{
    Identity identity = identity_of_caller();
    /* Without idmapped mounts, root's commands run as the owner of what the Plan makes writable. */
    if ((setup->traits.without_idmap && receive_plan(setup, err) < 0) ||
        identity_begin(&identity, setup, err) < 0)
        return -1;
    int turn[2];
    if (pipe2(turn, O_CLOEXEC) < 0)
        return fail_errno(err, "make a pipe");
    int watch = -1;
    pid_t init = (pid_t)syscall(SYS_clone, CLONE_PARENT | CLONE_PIDFD | SIGCHLD, 0, &watch, 0, 0);
    if (init < 0)
        return fail_errno_as(err, "pid_namespace", "start the init");
    if (init > 0 && tell_host(MESSAGE_INIT, &init, sizeof init, watch, err) < 0)
        return -1;
    close(turn[1]);
    if (init > 0)
        return 0;
    /* Waits until the parent has sent MESSAGE_INIT, which must reach the host before ours. */
    best_effort(TEMP_FAILURE_RETRY(read(turn[0], &(char){0}, 1)));
    close(turn[0]);
    return native_init(setup, &identity, err);
}
