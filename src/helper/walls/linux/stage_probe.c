/* Each check runs in a process of its own, and answers READY with a number, or FAILED. */
#include "helper/stages.h"

#include <fcntl.h>
#include <linux/keyctl.h>
#include <sched.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "helper/walls/linux/identity.h"
#include "helper/walls/linux/landlock.h"
#include "helper/walls/linux/lockdown.h"
#include "helper/walls/linux/mount_tree.h"
#include "helper/walls/linux/namespaces.h"
#include "helper/walls/linux/view.h"
#include "os/process.h"
#include "wire/checks.h"

/* AppArmor lets the namespace be made, and then denies its capabilities. */
static int check_user_namespace(Error *err)
{
    if (enter_user_namespace((Ids){geteuid(), getegid()}, err) < 0)
        return -1;
    if (unshare(CLONE_NEWUTS) < 0 && (errno == EPERM || errno == EACCES))
        return fail_errno_as(err, "user_namespace", "use capabilities in a new user namespace");
    return 0;
}

static int check_namespace(int flags, const char *code, const char *name, Error *err)
{
    if (check_user_namespace(err) < 0)
        return -1;
    return unshare(flags) < 0 ? fail_errno_as(err, code, "create %s namespace", name) : 0;
}

static int check_pid_namespace(Error *err)
{
    return check_namespace(CLONE_NEWPID, "pid_namespace", "a PID", err);
}

static int check_ipc_namespace(Error *err)
{
    return check_namespace(CLONE_NEWIPC, "ipc_namespace", "an IPC", err);
}

static int check_network_namespace(Error *err)
{
    return check_user_namespace(err) < 0 ? -1 : enter_network_namespace(-1, err);
}

/* Leaves us in a fresh tmpfs, in a mount namespace that nobody else sees. */
static int check_binds(Error *err)
{
    if (check_namespace(CLONE_NEWNS, "binds", "a mount", err) < 0)
        return -1;
    if (mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0)
        return fail_errno_as(err, "binds", "detach the mounts from the host's");
    AUTO_CLOSE int tree = mount_tree_create("tmpfs", NULL, MOUNT_TREE_WRITABLE);
    if (tree < 0 || move_mount(tree, "", AT_FDCWD, "/proc", MOVE_MOUNT_F_EMPTY_PATH) < 0)
        return fail_errno_as(err, "binds", "mount a tmpfs");
    AUTO_CLOSE int place = place_make(tree, "lower", true);
    if (place < 0 || mount_tree_bind(place, place, MOUNT_TREE_READ_ONLY) < 0 || fchdir(tree) < 0)
        return fail_errno_as(err, "binds", "make a read-only bind mount");
    return 0;
}

/* A /proc shows the PID namespace of whoever mounts it, so a child must; and the child answers. */
static int check_procfs(Error *err)
{
    if (check_namespace(CLONE_NEWNS | CLONE_NEWPID, "pid_namespace", "a mount and PID", err) < 0)
        return -1;
    pid_t child = fork();
    if (child < 0)
        return fail_errno_as(err, "procfs", "start a process");
    if (child > 0)
        _exit(process_reap(child) != 0);
    AUTO_CLOSE int tree = view_make_proc();
    return tree < 0 ? fail_errno_as(err, "procfs", "mount /proc") : 0;
}

static int check_seccomp(Error *err)
{
    return lockdown_seal(err) < 0 ? -1 : lockdown_calls(0, NULL, err);
}

static int check_overlay(Error *err)
{
    if (check_binds(err) < 0)
        return -1;
    if (mkdir("upper", 0700) < 0 || mkdir("work", 0700) < 0 ||
        mount("overlay", "lower", "overlay", 0,
              "lowerdir=lower,upperdir=upper,workdir=work,userxattr") < 0)
        return fail_errno_as(err, "overlay", "mount an overlay");
    return 0;
}

static int check_landlock(Error *err)
{
    return landlock_abi() ?: fail_errno_as(err, "landlock", "use Landlock");
}

static int check_keyring(Error *err)
{
    if (syscall(SYS_keyctl, KEYCTL_JOIN_SESSION_KEYRING, NULL) < 0)
        return fail_errno_as(err, "keyring", "create a session keyring");
    return 0;
}

static int (*const checks[CHECK_COUNT])(Error *err) = {
    [CHECK_USER_NAMESPACE] = check_user_namespace,
    [CHECK_PID_NAMESPACE] = check_pid_namespace,
    [CHECK_IPC_NAMESPACE] = check_ipc_namespace,
    [CHECK_NETWORK_NAMESPACE] = check_network_namespace,
    [CHECK_BINDS] = check_binds,
    [CHECK_PROCFS] = check_procfs,
    [CHECK_SECCOMP] = check_seccomp,
    [CHECK_OVERLAY] = check_overlay,
    [CHECK_LANDLOCK] = check_landlock,
    [CHECK_KEYRING] = check_keyring,
};

_Noreturn static void answer(CheckId id)
{
    Error err;
    int number = checks[id](&err);
    int sent = number < 0 ? failure_send(LIFELINE_FD, &err)
                          : message_send(LIFELINE_FD, MESSAGE_READY, &number, sizeof number, -1);
    _exit(sent < 0);
}

int stage_probe(Setup *setup, Error *err)
{
    if (receive_plan(setup, err) < 0)
        return -1;
    for (CheckId id = 0; id < CHECK_COUNT; id++) {
        pid_t child = fork();
        if (child < 0)
            return fail_errno(err, "start a process");
        if (child == 0)
            answer(id);
        if (process_reap(child) == 0)
            continue;
        fail(err, "killed", "the attempt was killed, as an outer system call filter would do");
        if (failure_send(LIFELINE_FD, err) < 0)
            break;
    }
    return 0;
}
