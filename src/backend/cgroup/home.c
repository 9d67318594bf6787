#include "backend/cgroup/home.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>

#include "backend/describe.h"
#include "base/io.h"
#include "base/path.h"
#include "os/cgroup.h"

#define MOUNT_POINT "/sys/fs/cgroup"
/* Where the home's own processes live. A unit can start there, with DelegateSubgroup=. */
#define HOST_LEAF "hutch.host"

static const char *setting(void)
{
    return getenv("HUTCH_CGROUP") ?: "";
}

bool cgroup_home_is_named(void)
{
    return *setting() && !same(setting(), "off");
}

/* The errno picks the diagnosis. */
static const char *fail_no_home(int errnum, const char *what, const char *path, Error *err)
{
    fail(err, "cgroup", "%s %s", path, what);
    err->errnum = errnum;
    return NULL;
}

static const char *own_cgroup(Arena *arena, Error *err)
{
    if (!is_cgroup(MOUNT_POINT))
        return fail_no_home(ENOTSUP, "is not cgroup v2", MOUNT_POINT, err);
    AUTO_BUF Buf lines = {0};
    buf_putc(&lines, '\n');
    best_effort(read_file_at(AT_FDCWD, "/proc/self/cgroup", &lines, MIB));
    const char *line = strstr(buf_text(&lines), "\n0::/");
    /* One that lies outside our cgroup namespace starts with "..". */
    if (!line || starts_with(line, "\n0::/.."))
        return fail_no_home(EPERM, "does not show hutch's own cgroup", MOUNT_POINT, err);
    line += strlen("\n0::/");
    return path_join(arena, MOUNT_POINT, arena_slice(arena, line, strcspn(line, "\n")));
}

/* `systemd --user` sets no xattr on a delegated cgroup, so read the transient unit file. */
static bool is_delegated_unit(const char *name, Arena *arena)
{
    const char *runtime =
        getenv("XDG_RUNTIME_DIR") ?: arena_printf(arena, "/run/user/%u", geteuid());
    const char *path = arena_printf(arena, "%s/systemd/transient/%s", runtime, name);
    AUTO_BUF Buf unit = {0};
    return read_file_at(AT_FDCWD, path, &unit, MIB) == 0 &&
           strstr(buf_text(&unit), "\nDelegate=yes\n");
}

/*
 * Being able to write it is not enough: root can write every cgroup, and a user all those that
 * their own systemd manages. The top one may bear a mark that was meant for a container's runtime.
 */
static bool is_delegated(const char *path, Arena *arena)
{
    if (same(path, MOUNT_POINT))
        return false;
    struct stat own;
    struct stat parent;
    if (cgroup_is_marked_delegated(path))
        return true;
    if (geteuid() == 0 || stat(path, &own) < 0 || own.st_uid != geteuid() ||
        stat(path_parent(arena, path), &parent) < 0)
        return false;
    return parent.st_uid != own.st_uid || is_delegated_unit(path_name(path), arena);
}

static const char *find_delegated(const char *own, Arena *arena, Error *err)
{
    const char *home = same(path_name(own), HOST_LEAF) ? path_parent(arena, own) : own;
    if (same(setting(), "own") || is_delegated(home, arena))
        return home;
    return fail_no_home(EPERM, "is not delegated", home, err);
}

static const char *find_named(Arena *arena, Error *err)
{
    char real[PATH_MAX];
    if (*setting() == '/' && realpath(setting(), real) && path_within(real, MOUNT_POINT) &&
        is_cgroup(real) && access(arena_printf(arena, "%s/.", real), F_OK) == 0)
        return arena_copy(arena, real);
    return fail_no_home(ENOENT, "is no cgroup in " MOUNT_POINT, setting(), err);
}

/* Moving a process needs write access to cgroup.procs of the common ancestor. */
static bool may_enter(const char *home, const char *own, Arena *arena)
{
    const char *common = home;
    while (!path_within(own, common) && !arena->failed)
        common = path_parent(arena, common);
    return access(home, W_OK) == 0 && access(path_join(arena, common, "cgroup.procs"), W_OK) == 0;
}

static bool lists_controllers(int home, const char *file)
{
    AUTO_BUF Buf names = {0};
    return read_file_at(home, file, &names, 64 * KIB) == 0 && strstr(buf_text(&names), "memory") &&
           strstr(buf_text(&names), "pids");
}

/* It is empty if another of our threads has just moved us. */
static bool holds_only_us(int home, Arena *arena)
{
    AUTO_BUF Buf pids = {0};
    return read_file_at(home, "cgroup.procs", &pids, 64 * KIB) == 0 &&
           (pids.size == 0 || same(buf_text(&pids), arena_printf(arena, "%d\n", getpid())));
}

static int enable_controllers(int home, Arena *arena)
{
    if (lists_controllers(home, "cgroup.subtree_control"))
        return 0;
    errno = ENODEV;
    if (!lists_controllers(home, "cgroup.controllers"))
        return -1;
    if (write_text_at(home, "cgroup.subtree_control", "+memory +pids") == 0)
        return 0;
    if (errno != EBUSY)
        return -1;
    backend_withdraw_init();
    if (!holds_only_us(home, arena)) {
        errno = EBUSY;
        return -1;
    }
    if ((mkdirat(home, HOST_LEAF, 0755) < 0 && errno != EEXIST) ||
        write_text_at(home, HOST_LEAF "/cgroup.procs", "0") < 0)
        return -1;
    return write_text_at(home, "cgroup.subtree_control", "+memory +pids");
}

const char *cgroup_home(Arena *arena, Error *err)
{
    if (same(setting(), "off"))
        return fail_no_home(ECANCELED, "is off", "HUTCH_CGROUP", err);
    const char *own = own_cgroup(arena, err);
    if (!own)
        return NULL;
    bool is_path = *setting() && !same(setting(), "own");
    const char *path = is_path ? find_named(arena, err) : find_delegated(own, arena, err);
    if (!path)
        return NULL;
    if (!may_enter(path, own, arena))
        return fail_no_home(EACCES, "cannot be written, or entered from hutch's own cgroup", path,
                            err);
    /* Older kernels check the writer of cgroup.procs and not its opener, unless patched. */
    if (!cgroup_home_is_named() && kernel_is_older_than(5, 16))
        return fail_no_home(ENOSYS, "is older than Linux 5.16", "the kernel", err);
    AUTO_CLOSE int home = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (home >= 0 && enable_controllers(home, arena) == 0)
        return path;
    fail_errno_as(err, "cgroup", "use the memory and pids controllers in %s", path);
    return NULL;
}

void cgroup_make_room(void)
{
    AUTO_ARENA Arena arena = {0};
    Error later;
    cgroup_home(&arena, &later);
}
