#include "backend/diagnose.h"

#include <fcntl.h>
#include <stdio.h>

#include "base/io.h"
#include "base/text.h"
#include "os/spawn.h"

typedef struct {
    const char *cause;
    const char *fix;
    const char *(*write_fix)(Buf *out); /* for one that differs between installations */
} Diagnosis;

static bool file_holds(const char *path, const char *text)
{
    AUTO_BUF Buf content = {0};
    return read_file_at(AT_FDCWD, path, &content, MIB) == 0 && strstr(buf_text(&content), text);
}

/*
 * A container sees its host's switch, which is about programs that have no profile. Those get the
 * profile unprivileged_userns once they have made a namespace.
 */
static bool apparmor_restricts(void)
{
    return file_holds("/proc/sys/kernel/apparmor_restrict_unprivileged_userns", "1") &&
           (!file_holds("/proc/self/attr/current", "(enforce)") ||
            file_holds("/proc/self/attr/current", "unprivileged_userns"));
}

const char *apparmor_fix(Buf *out)
{
    Error ignored;
    buf_puts(out, "sudo ");
    text_add_quoted(out, program_path(PROGRAM_COMMAND, &ignored) ?: PROGRAM_COMMAND);
    buf_puts(out, " doctor --install-apparmor-profile");
    return buf_text(out);
}

static bool debian_switch_is_off(void)
{
    return file_holds("/proc/sys/kernel/unprivileged_userns_clone", "0");
}

static bool is_filtered(void)
{
    return file_holds("/proc/self/status", "\nSeccomp:\t2");
}

/* WSL 2 spells it with a small m. */
static bool is_wsl1(void)
{
    return file_holds("/proc/sys/kernel/osrelease", "Microsoft");
}

static bool has_masked_proc(void)
{
    return file_holds("/proc/self/mountinfo", " /proc/sys ");
}

static bool has_no_proc(void)
{
    return access("/proc/self/status", F_OK) < 0;
}

#define NEEDS_NEWER_KERNEL "use Linux 5.14 or later"
#define UNCONFINE_CONTAINER "start the container with --security-opt seccomp=unconfined"
#define WSL1                                                                                       \
    {                                                                                              \
        "WSL 1 has no Linux kernel", "wsl --set-version DISTRIBUTION 2"                            \
    }
#define DELEGATE "systemd-run --user --scope -p Delegate=yes hutch ... (as root, without --user)"
#define COUNT_LIMIT(kind, setting)                                                                 \
    {                                                                                              \
        "the limit on " kind " namespaces is 0 or used up, here or in a sandbox around this one",  \
            "sudo sysctl user." setting "=65536"                                                   \
    }

/* The first that fits is taken. A code matches by its end; 0 and NULL match anything. */
static const struct {
    const char *code;
    int errnum;
    bool (*applies)(void);
    Diagnosis diagnosis;
} table[] = {
    {"_namespace", 0, is_wsl1, WSL1},
    /* Before a namespace is tried, a launch needs pidfd_open and close_range. */
    {"system", ENOSYS, is_wsl1, WSL1},
    {"system",
     ENOSYS,
     is_filtered,
     {"a system call filter around hutch hides a call", UNCONFINE_CONTAINER}},
    {"system", ENOSYS, NULL, {"the kernel is too old", NEEDS_NEWER_KERNEL}},
    {"user_namespace", ENOSPC, NULL, COUNT_LIMIT("user", "max_user_namespaces")},
    {"pid_namespace", ENOSPC, NULL, COUNT_LIMIT("PID", "max_pid_namespaces")},
    {"ipc_namespace", ENOSPC, NULL, COUNT_LIMIT("IPC", "max_ipc_namespaces")},
    {"uts_namespace", ENOSPC, NULL, COUNT_LIMIT("UTS", "max_uts_namespaces")},
    {"cgroup_namespace", ENOSPC, NULL, COUNT_LIMIT("cgroup", "max_cgroup_namespaces")},
    {"network_namespace", ENOSPC, NULL, COUNT_LIMIT("network", "max_net_namespaces")},
    {"binds", ENOSPC, NULL, COUNT_LIMIT("mount", "max_mnt_namespaces")},
    {"user_namespace", ENOENT, has_no_proc, {"/proc is not mounted", "mount -t proc proc /proc"}},
    {"user_namespace",
     EPERM,
     debian_switch_is_off,
     {"this host forbids them to ordinary users",
      "sudo sysctl kernel.unprivileged_userns_clone=1"}},
    {"_namespace",
     EINVAL,
     NULL,
     {"the kernel was built without them", "use a distribution's kernel"}},
    {"_namespace",
     0,
     apparmor_restricts,
     {"AppArmor restricts them on this host", .write_fix = apparmor_fix}},
    {"_namespace",
     0,
     is_filtered,
     {"a system call filter around hutch refuses it, as a container's or another sandbox's does",
      UNCONFINE_CONTAINER "; inside hutch, give the outer one --allow-nesting"}},
    {"_namespace",
     0,
     NULL,
     {"a chroot or a security module forbids it",
      "run hutch outside the chroot, or ask for leave"}},
    {"procfs",
     EPERM,
     has_masked_proc,
     {"parts of this container's /proc are masked",
      "start the container with --security-opt systempaths=unconfined"}},
    {"procfs",
     0,
     NULL,
     {"the kernel mounts a new /proc only where the present one is wholly visible",
      "unmount whatever covers a part of /proc"}},
    {"binds",
     ENOSYS,
     is_filtered,
     {"a system call filter hides the mount API", UNCONFINE_CONTAINER}},
    {"binds", ENOSYS, NULL, {"the kernel lacks the new mount API", NEEDS_NEWER_KERNEL}},
    {"binds",
     EINVAL,
     NULL,
     {"the kernel replaces no root that is an initramfs, or is no mount point",
      "run hutch on a mounted root file system, outside any chroot"}},
    {"binds",
     0,
     NULL,
     {"a security module or a filter around hutch forbids mounting",
      "in a container, add --security-opt apparmor=unconfined --security-opt seccomp=unconfined"}},
    {"seccomp",
     EBUSY,
     NULL,
     {"network rules need a seccomp listener, and a container or sandbox around hutch has the only "
      "one",
      "leave out the network rules, or allow the namespaces of the native backend"}},
    {"seccomp",
     0,
     NULL,
     {"the kernel lacks seccomp filters, or an outer filter forbids adding one",
      "use a kernel with CONFIG_SECCOMP_FILTER, and let the container call seccomp"}},
    {"overlay", ENODEV, NULL, {"the overlay module is not loaded", "sudo modprobe overlay"}},
    {"overlay", 0, NULL, {"this kernel mounts no overlay in a user namespace", NEEDS_NEWER_KERNEL}},
    {"landlock",
     EOPNOTSUPP,
     NULL,
     {"Landlock is built in but not enabled", "add landlock to lsm= on the kernel's command line"}},
    {"landlock",
     0,
     NULL,
     {"the kernel lacks Landlock ABI 2, or a filter hides it", "use Linux 5.19 or later"}},
    {"keyring", EDQUOT, NULL, {"the user's key quota is used up", "raise kernel.keys.maxkeys"}},
    {"keyring",
     0,
     NULL,
     {"keyrings are out of reach here already",
      "none is needed: commands cannot reach them either"}},
    {"cgroup",
     ENOSYS,
     NULL,
     {"it may not let a command enter a cgroup that hutch has opened for it",
      "use Linux 5.16 or later, or set HUTCH_CGROUP=own if yours has the fix for CVE-2021-4197"}},
    {"cgroup", ECANCELED, NULL, {"cgroups are turned off", "unset HUTCH_CGROUP"}},
    {"cgroup",
     ENOTSUP,
     NULL,
     {"this host has cgroup v1, or none mounted", "boot with systemd.unified_cgroup_hierarchy=1"}},
    {"cgroup",
     ENOENT,
     NULL,
     {"HUTCH_CGROUP takes a cgroup's full path, own or off", "correct it, or unset it"}},
    {"cgroup",
     EPERM,
     NULL,
     {"hutch changes only a cgroup that was given to it",
      DELEGATE ", or name one in HUTCH_CGROUP"}},
    {"cgroup",
     EACCES,
     NULL,
     {"a process can be moved only within a subtree that its user may write",
      "start hutch inside the delegated subtree"}},
    {"cgroup",
     EBUSY,
     NULL,
     {"other processes are in it, and hutch moves none but itself",
      "move them to a cgroup hutch.host beneath it, or give hutch its own: " DELEGATE}},
    {"cgroup",
     ENODEV,
     NULL,
     {"its parent does not pass those controllers on",
      "write +memory +pids to the parent's cgroup.subtree_control"}},
};

/* The fix may point into `room`. */
static Diagnosis diagnosis_of(const Error *err, Buf *room)
{
    /* Running out of something is no fault of the host's set-up. */
    bool is_shortage = err->errnum == ENOMEM || err->errnum == EAGAIN || err->errnum == EMFILE;
    Diagnosis found = {0};
    for (size_t i = 0; i < COUNT(table) && !is_shortage && !found.cause; i++)
        if (ends_with(err->code, table[i].code) &&
            (!table[i].errnum || table[i].errnum == err->errnum) &&
            (!table[i].applies || table[i].applies()))
            found = table[i].diagnosis;
    if (found.write_fix)
        found.fix = found.write_fix(room);
    return found;
}

void diagnose(Error *err)
{
    AUTO_BUF Buf room = {0};
    Diagnosis found = diagnosis_of(err, &room);
    if (!found.cause || err->fix[0])
        return;
    size_t length = strlen(err->message);
    snprintf(err->message + length, sizeof err->message - length, " (%s)", found.cause);
    error_set_fix(err, "%s", found.fix);
}

json_t *check_json(const char *name, bool required, const char *detail, const Error *failure)
{
    AUTO_BUF Buf room = {0};
    Diagnosis found = failure ? diagnosis_of(failure, &room) : (Diagnosis){0};
    /* A launch's Error has been diagnosed already. */
    if (failure && failure->fix[0])
        found.fix = failure->fix;
    return json_pack("{ss sb sb so so so}", "name", name, "ok", !failure, "required", required,
                     "detail", json_text(failure ? failure->message : detail), "cause",
                     json_text(found.cause), "fix", json_text(found.fix));
}
