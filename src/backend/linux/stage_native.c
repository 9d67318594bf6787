/*
 * The native launch takes two processes. The one that the host started is the builder: it makes the
 * user, PID and mount namespaces, and then the init, as the host's child and not its own. It mounts
 * most of the view, hands it to the init (see native_init.h), and exits.
 */
#include "backend/helper/stages.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "backend/linux/landlock.h"
#include "backend/linux/namespaces.h"
#include "backend/linux/native_init.h"
#include "backend/linux/view.h"
#include "os/socket.h"

/* An init that has failed hangs up, and tells the host why once we are gone. */
static int hear_init(int init, Frame *frame, Error *err)
{
    if (frame_receive(init, frame, WIRE_MAX_REPLY, 0) == 0)
        return 0;
    if (errno == ECONNRESET)
        _exit(0);
    return fail_errno(err, "hear from the init");
}

static int receive_proc(int init, Groundwork *groundwork, Error *err)
{
    AUTO_FRAME Frame frame = {0};
    if (hear_init(init, &frame, err) < 0)
        return -1;
    groundwork->proc = frame_take_fd(&frame, 0);
    if (message_read(&frame, &groundwork->proc_problem, sizeof groundwork->proc_problem) < 0)
        return fail_errno(err, "hear from the init");
    return 0;
}

/* Returns the empty root. */
static int lay_groundwork(Setup *setup, int init, Groundwork *groundwork, Error *err)
{
    int root = view_prepare(groundwork, err) < 0 ? -1 : view_make_root(groundwork->stock, err);
    if (root < 0)
        return -1;
    int shared[] = {[SHARED_ROOT] = root, [SHARED_STOCK] = groundwork->stock};
    if (frame_send(init, MESSAGE_SETUP, NULL, shared, COUNT(shared)) < 0)
        return fail_errno(err, "pass the root to the init");
    if (receive_plan(setup, err) < 0)
        return -1;
    if (!setup->traits.without_idmap && plan_send(init, setup) < 0)
        return fail_errno(err, "pass the plan to the init");
    close_fd(&setup->network_link);
    return receive_proc(init, groundwork, err) < 0 ? -1 : root;
}

/* We are about to exit, which closes all that is opened here. */
static int build_view(Setup *setup, Identity *identity, int init, Error *err)
{
    Standing standing = {.is_host_root = identity->is_host_root,
                         .is_other_user = identity->kind == AS_OWNER};
    Maker maker = {
        .identity = identity, .standing = &standing, .allows_nesting = setup->traits.allow_nesting};
    int built[BUILT_COUNT];
    built[BUILT_NAMESPACE] = openat(identity->host_proc, "self/ns/mnt", O_RDONLY | O_CLOEXEC);
    if (built[BUILT_NAMESPACE] < 0)
        return fail_errno_as(err, "binds", "open the mount namespace");
    umask(0);
    int *root = &built[BUILT_ROOT];
    Frame etc_is_there = {0};
    if ((*root = lay_groundwork(setup, init, &maker.groundwork, err)) < 0 ||
        view_fill(&setup->mounts, VIEW_REST, &maker, root, err) < 0 ||
        hear_init(init, &etc_is_there, err) < 0 ||
        view_enter(&setup->mounts, maker.groundwork.stock, *root, err) < 0)
        return -1;
    int also_readable = standing.without_proc ? identity->host_proc : -1;
    if (landlock_prepare(setup, also_readable, &standing, &built[BUILT_RULESET], err) < 0)
        return -1;
    Buf body = {.data = (char *)&standing, .size = sizeof standing};
    size_t count = built[BUILT_RULESET] < 0 ? BUILT_RULESET : BUILT_COUNT;
    if (frame_send(init, MESSAGE_READY, &body, built, count) < 0)
        return fail_errno(err, "pass the view to the init");
    return 0;
}

int stage_native(Setup *setup, Error *err)
{
    Identity identity;
    /* Root's second choice of ids goes by who owns what is writable. */
    if (setup->traits.without_idmap && receive_plan(setup, err) < 0)
        return -1;
    if (identity_begin(&identity, setup, err) < 0 || enter_mount_namespace(err) < 0)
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
        return native_init(setup, &identity, ends[0], err);
    if (tell_host(MESSAGE_INIT, &init, sizeof init, watch, err) < 0)
        return -1;
    return build_view(setup, &identity, ends[1], err);
}
