/*
 * The native launch takes two processes. The one that the host started is the builder: it makes the
 * user, PID and mount namespaces, and then the init, as the host's child and not its own. It mounts
 * the view, hands that to the init (see native_init.h), and exits.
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

static int lay_groundwork(Setup *setup, int init, Groundwork *groundwork, Error *err)
{
    if (view_prepare(groundwork, err) < 0 || receive_plan(setup, err) < 0)
        return -1;
    if (plan_send(init, setup) < 0)
        return fail_errno(err, "pass the plan to the init");
    close_fd(&setup->network_link);
    return 0;
}

/* We are about to exit, which closes all that is opened here. */
static int build_view(Setup *setup, Identity *identity, int init, Error *err)
{
    Standing standing = {.is_host_root = identity->is_host_root,
                         .is_other_user = identity->kind == AS_OWNER};
    int built[BUILT_COUNT];
    built[BUILT_NAMESPACE] = openat(identity->host_proc, "self/ns/mnt", O_RDONLY | O_CLOEXEC);
    if (built[BUILT_NAMESPACE] < 0)
        return fail_errno_as(err, "binds", "open the mount namespace");
    Maker maker = {.init = init, .identity = identity, .standing = &standing};
    umask(0);
    if (lay_groundwork(setup, init, &maker.groundwork, err) < 0 ||
        (built[BUILT_STOCK] = view_build(setup, maker, err)) < 0)
        return -1;
    if ((built[BUILT_ROOT] = open("/", O_PATH | O_CLOEXEC)) < 0)
        return fail_errno(err, "open the new root");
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
