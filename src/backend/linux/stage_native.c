/*
 * The native launch takes two processes. The one that the host started makes the user namespace and
 * then the init, as the host's child and not its own. While the init builds the view, the first
 * makes the network namespace, which takes as long, hands it over, and exits.
 */
#include "backend/helper/stages.h"

#include <fcntl.h>
#include <linux/nsfs.h>
#include <sched.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "backend/linux/guards.h"
#include "backend/linux/landlock.h"
#include "backend/linux/lockdown.h"
#include "backend/linux/namespaces.h"
#include "backend/linux/view.h"
#include "init/network.h"
#include "init/serve.h"
#include "os/linux/proc.h"
#include "os/socket.h"

static const Setup *guarded;
static int stock = -1;

static bool is_stale(void)
{
    return guards_are_stale(&guarded->mounts, stock);
}

static int make_network(Error *err)
{
    if (enter_network_namespace(err) < 0)
        return -1;
    int namespace = open("/proc/self/ns/net", O_RDONLY | O_CLOEXEC);
    return namespace < 0 ? fail_errno_as(err, "network_namespace", "open the network namespace")
                         : namespace;
}

static void hand_over_network(int to_init)
{
    /* The host is still compiling. On two cores, starting now would keep the init from running. */
    char go;
    best_effort(read(to_init, &go, 1));
    Error err;
    AUTO_CLOSE int namespace = make_network(&err);
    if (namespace < 0)
        failure_send(to_init, &err);
    else
        message_send(to_init, MESSAGE_READY, NULL, 0, namespace);
}

/* Also the sign that the host has been told who we are, so that our messages come after that. */
static int take_over_network(Setup *setup, int from_maker, Error *err)
{
    AUTO_FRAME Frame frame = {0};
    if (frame_receive(from_maker, &frame, WIRE_MAX_REPLY, 0) < 0)
        return fail_errno_as(err, "network_namespace", "receive the network namespace");
    if (frame.head.type != MESSAGE_READY)
        return failure_read(&frame, err);
    AUTO_CLOSE int namespace = frame_take_fd(&frame, 0);
    if (!setup->traits.host_network && setns(namespace, CLONE_NEWNET) < 0)
        return fail_errno_as(err, "network_namespace", "enter the network namespace");
    AUTO_CLOSE int link = take_fd(&setup->network_link);
    return link < 0 ? 0 : network_prepare(&setup->network, link, err);
}

/* Returns our mount namespace, for repairs. */
static int build_walls(Setup *setup, Identity *identity, int maker, Standing *standing, Error *err)
{
    if (setsid() < 0)
        return fail_errno(err, "start a session");
    if (enter_namespaces(err) < 0)
        return -1;
    AUTO_CLOSE int namespace = openat(identity->host_proc, "self/ns/mnt", O_RDONLY | O_CLOEXEC);
    if (namespace < 0)
        return fail_errno_as(err, "binds", "open the mount namespace");
    Groundwork groundwork;
    if (view_prepare(&groundwork, err) < 0 || receive_plan(setup, err) < 0)
        return -1;
    shutdown(maker, SHUT_WR);
    mode_t callers_umask = umask(0);
    stock = view_build(setup, groundwork, identity, standing, err);
    umask(callers_umask);
    if (stock < 0 || lockdown_seal(err) < 0)
        return -1;
    /* The init alone keeps a way to the host's /proc, to find the commands' processes by. */
    int hosts_proc = standing->without_proc ? take_fd(&identity->host_proc) : -1;
    proc_use_hosts(hosts_proc);
    if (landlock_behind_view(setup, hosts_proc, standing, err) < 0)
        return -1;
    return take_fd(&namespace);
}

static int report_ready(const Setup *setup, const Standing *standing, int namespace, Error *err)
{
    Buf body = {.data = (char *)standing, .size = sizeof *standing};
    int for_repairs[] = {namespace, stock};
    if (frame_send(LIFELINE_FD, MESSAGE_READY, &body, for_repairs, setup->traits.single ? 0 : 2) <
        0)
        return fail_errno(err, "report to the host");
    return 0;
}

static int become_init(Setup *setup, Identity *identity, int from_maker, Error *err)
{
    Service service = {.setup = setup,
                       .is_alone = true,
                       .kernel_counts_processes = !identity->is_host_root,
                       .open_files = raise_open_files(),
                       .is_stale = setup->traits.single ? NULL : is_stale,
                       .confine = drop_capabilities};
    Standing standing = {.is_host_root = identity->is_host_root,
                         .is_other_user = identity->kind == AS_OWNER};
    guarded = setup;

    AUTO_CLOSE int namespace = build_walls(setup, identity, from_maker, &standing, err);
    shutdown(from_maker, SHUT_WR);
    Error network_err;
    int network = take_over_network(setup, from_maker, &network_err);
    close(from_maker);
    if (namespace >= 0 && network < 0)
        *err = network_err;
    /* A change of ids makes a process dumpable again where fs.suid_dumpable says so. */
    if (namespace < 0 || network < 0 || identity_finish(identity, err) < 0 ||
        lockdown_seal(err) < 0 || lockdown_capabilities(err) < 0 ||
        lockdown_calls(lockdown_pieces(setup, identity->was_root), NULL, err) < 0 ||
        report_ready(setup, &standing, namespace, err) < 0)
        return -1;
    close_fd(&namespace);
    if (setup->traits.single)
        close_fd(&stock);
    return serve(&service);
}

int stage_native(Setup *setup, Error *err)
{
    Identity identity;
    /* Root's second choice of ids goes by who owns what is writable. */
    if (setup->traits.without_idmap && receive_plan(setup, err) < 0)
        return -1;
    if (identity_begin(&identity, setup, err) < 0)
        return -1;
    int ends[2];
    if (socket_pair(SOCK_STREAM, ends) < 0)
        return fail_errno(err, "make a socket pair");
    int watch = -1;
    pid_t init = (pid_t)syscall(SYS_clone, CLONE_PARENT | CLONE_PIDFD | SIGCHLD, 0, &watch, 0, 0);
    if (init < 0)
        return fail_errno_as(err, "pid_namespace", "start the init");
    close(ends[init == 0]);
    if (init == 0)
        return become_init(setup, &identity, ends[0], err);

    if (tell_host(MESSAGE_INIT, &init, sizeof init, watch, err) < 0)
        return -1;
    if (setup->traits.host_network)
        message_send(ends[1], MESSAGE_READY, NULL, 0, -1);
    else
        hand_over_network(ends[1]);
    return 0;
}

/* The host passes the mount namespace in place of the door, and the stock in place of the owner. */
int stage_repair(Setup *setup, Error *err)
{
    if (receive_plan(setup, err) < 0)
        return -1;
    int namespace = setup->door;
    AUTO_CLOSE int owner = ioctl(namespace, NS_GET_USERNS);
    /* For real root it is the namespace that we are in already. */
    if (owner < 0 || (setns(owner, CLONE_NEWUSER) < 0 && errno != EINVAL) ||
        setns(namespace, CLONE_NEWNS) < 0)
        return fail_errno(err, "enter the sandbox to restore its guards");
    const char *path = "";
    if (guards_repair(&setup->mounts, setup->owner, &path) < 0)
        return fail_errno_as(err, "mount", "protect %s again", path);
    return tell_host(MESSAGE_READY, NULL, 0, -1, err);
}
