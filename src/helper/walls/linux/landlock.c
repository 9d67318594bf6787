#include "helper/walls/linux/landlock.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "helper/walls/linux/mount_tree.h"
#include "os/process.h"

/* From linux/landlock.h, which is older than the kernel on most distributions. */
typedef struct {
    uint64_t files;
    uint64_t network;
    uint64_t scopes;
} Ruleset;

typedef struct __attribute__((packed)) {
    uint64_t allowed;
    int32_t fd;
} PathRule;

typedef struct {
    uint64_t allowed;
    uint64_t port;
} PortRule;

enum {
    RULE_PATH_BENEATH = 1,
    RULE_PORT = 2,

    FILE_EXECUTE = 1 << 0,
    FILE_WRITE = 1 << 1,
    FILE_READ = 1 << 2,
    FOLDER_READ = 1 << 3,
    FILE_REMOVE = 1 << 5,
    FILE_MAKE = 1 << 8,
    FILE_TRUNCATE = 1 << 14,
    SOCKET_CONNECT = 1 << 16,
    RIGHTS_OF_ABI_2 = (1 << 14) - 1,
    RIGHTS_TO_WRITE = RIGHTS_OF_ABI_2 | FILE_TRUNCATE,
    RIGHTS_TO_READ = FILE_EXECUTE | FILE_READ | FOLDER_READ,
    RIGHTS_ON_A_FILE = FILE_EXECUTE | FILE_WRITE | FILE_READ | FILE_TRUNCATE | SOCKET_CONNECT,

    TCP_BIND = 1 << 0,
    TCP_CONNECT = 1 << 1,

    SCOPE_ABSTRACT_SOCKETS = 1 << 0,
    SCOPE_SIGNALS = 1 << 1,
};

static uint64_t rights_of(int abi)
{
    return RIGHTS_OF_ABI_2 | (abi >= LANDLOCK_ABI_TRUNCATE ? FILE_TRUNCATE : 0) |
           (abi >= LANDLOCK_ABI_UNIX ? SOCKET_CONNECT : 0);
}

typedef struct {
    Ruleset wanted;
    int fd;
} Domain;

static int allow_place(const Domain *domain, int place, uint64_t rights)
{
    struct stat info;
    if (place < 0 || fstat(place, &info) < 0)
        return -1;
    /* A socket that is named by itself is meant to be used. */
    rights |= S_ISSOCK(info.st_mode) ? SOCKET_CONNECT : 0;
    rights &= domain->wanted.files;
    PathRule rule = {S_ISDIR(info.st_mode) ? rights : rights & RIGHTS_ON_A_FILE, place};
    return (int)syscall(SYS_landlock_add_rule, domain->fd, RULE_PATH_BENEATH, &rule, 0);
}

static int allow(const Domain *domain, const char *path, uint64_t rights)
{
    AUTO_CLOSE int place = place_open(AT_FDCWD, path);
    return allow_place(domain, place, rights);
}

/*
 * No folder gives SOCKET_CONNECT. The kernel asks for it only where the socket was made outside the
 * Landlock domain, which all commands of a sandbox share.
 */
static uint64_t rights_in_view(const Mount *mount)
{
    switch (mount->kind) {
    case MOUNT_READ:
        if (mount->flags & MOUNT_CACHE)
            return RIGHTS_TO_WRITE;
        /* allow_place adds the right, if it still is one. */
        return mount->flags & MOUNT_IS_SOCKET ? FILE_READ : 0;
    case MOUNT_WRITE:
    case MOUNT_TMPFS:
    case MOUNT_OVERLAY:
    case MOUNT_IMAGE:
        return RIGHTS_TO_WRITE;
    case MOUNT_DEVICE:
    case MOUNT_PTS:
    case MOUNT_PROC:
        return FILE_WRITE | FILE_TRUNCATE;
    default:
        return 0;
    }
}

static int allow_view(const Domain *domain, const Mounts *mounts, int also_readable, Error *err)
{
    if (allow(domain, "/", RIGHTS_TO_READ) < 0 ||
        (also_readable >= 0 && allow_place(domain, also_readable, RIGHTS_TO_READ) < 0))
        return fail_errno_as(err, "landlock", "add a Landlock rule for /");
    vec_each (mount, mounts) {
        uint64_t rights = mount->flags & MOUNT_ABSENT ? 0 : rights_in_view(mount);
        if (rights && allow(domain, mount->target, rights) < 0)
            return fail_errno_as(err, "landlock", "add a Landlock rule for %s", mount->target);
    }
    return 0;
}

static void domain_close(Domain *domain)
{
    close_fd(&domain->fd);
}

static int domain_begin(Domain *domain, const Enforcement *enforcement, Error *err)
{
    domain->wanted.files = enforcement->landlock_files ? rights_of(enforcement->landlock_abi) : 0;
    domain->wanted.scopes =
        enforcement->landlock_scopes ? SCOPE_ABSTRACT_SOCKETS | SCOPE_SIGNALS : 0;
    domain->fd = (int)syscall(SYS_landlock_create_ruleset, &domain->wanted, sizeof(Ruleset), 0);
    return domain->fd < 0 ? fail_errno_as(err, "landlock", "create a Landlock ruleset") : 0;
}

int landlock_enter(int ruleset, Error *err)
{
    if (syscall(SYS_landlock_restrict_self, ruleset, 0) < 0)
        return fail_errno_as(err, "landlock", "enforce the Landlock ruleset");
    return 0;
}

/* A kernel without Landlock is one thing, and a failure to ask is another. */
static int find_abi(Enforcement *enforcement, Error *err)
{
    int abi = landlock_abi();
    if (abi == 0 && errno != ENOSYS && errno != EOPNOTSUPP && errno != EPERM)
        return fail_errno(err, "ask for Landlock's version");
    enforcement->landlock_abi = abi;
    enforcement->landlock_files = abi >= LANDLOCK_ABI_REFER;
    enforcement->landlock_scopes = abi >= LANDLOCK_ABI_SCOPES;
    return 0;
}

int landlock_prepare(const Setup *setup, int also_readable, Enforcement *enforcement, int *ruleset,
                     Error *err)
{
    *ruleset = -1;
    if (find_abi(enforcement, err) < 0)
        return -1;
    /* Any rule on files forbids mounting, and so a sandbox inside. */
    enforcement->landlock_files &= !setup->traits.allow_nesting;
    /*
     * Once a sandbox inside has rules on files, every layer that has none refuses to move a file
     * between folders, with EXDEV. So the scopes stay only where no namespace does their work,
     * which is for abstract sockets on the host's network. Each job sets them for itself.
     */
    if (setup->traits.allow_nesting)
        enforcement->landlock_scopes &= setup->traits.host_network && !setup->traits.is_launcher;
    if (!enforcement->landlock_files && !enforcement->landlock_scopes)
        return 0;
    CLEANUP(domain_close) Domain domain = {.fd = -1};
    if (domain_begin(&domain, enforcement, err) < 0 ||
        (enforcement->landlock_files &&
         allow_view(&domain, &setup->mounts, also_readable, err) < 0))
        return -1;
    *ruleset = take_fd(&domain.fd);
    return 0;
}

static uint64_t rights_on_host(const Mount *mount)
{
    switch (mount->kind) {
    case MOUNT_READ:
        return RIGHTS_TO_READ;
    case MOUNT_PROC:
        /* Programs name their threads there. Root could write the kernel's settings too. */
        if (root_kind() == ROOT_NONE || mount->flags & MOUNT_ROOT_MAY_WRITE)
            return RIGHTS_TO_READ | FILE_WRITE | FILE_TRUNCATE;
        return RIGHTS_TO_READ;
    case MOUNT_WRITE:
        return RIGHTS_TO_WRITE;
    case MOUNT_DEVICE:
        return FILE_READ | FILE_WRITE | FILE_TRUNCATE | FOLDER_READ;
    case MOUNT_TMPFS:
        /* The host's /dev/shm, where semaphores must be made. It cannot be listed. */
        return FILE_READ | FILE_WRITE | FILE_TRUNCATE | FILE_MAKE | FILE_REMOVE;
    default:
        return 0;
    }
}

static int allow_paths(const Domain *domain, const Setup *setup, const Strings *terminals,
                       Error *err)
{
    vec_each (mount, &setup->mounts) {
        uint64_t rights = rights_on_host(mount);
        /* What we cannot reach, a command could not have reached either. */
        if (rights && allow(domain, mount->target, rights) < 0 && errno != ENOENT &&
            errno != EACCES)
            return fail_errno_as(err, "mount", "add a Landlock rule for %s", mount->target);
    }
    vec_each (name, terminals)
        if (allow(domain, *name, FILE_READ | FILE_WRITE | FILE_TRUNCATE) < 0)
            return fail_errno_as(err, "landlock", "add a Landlock rule for %s", *name);
    return 0;
}

static int allow_port(const Domain *domain, int port, Error *err)
{
    PortRule rule = {TCP_CONNECT, (uint64_t)port};
    if (syscall(SYS_landlock_add_rule, domain->fd, RULE_PORT, &rule, 0) < 0)
        return fail_errno_as(err, "landlock", "add a Landlock rule for port %d", port);
    return 0;
}

static int allow_ports(const Domain *domain, const Setup *setup, int proxy_port, Error *err)
{
    int port = 0;
    for (size_t at = 0; at + sizeof port <= setup->host_ports.size; at += sizeof port) {
        memcpy(&port, setup->host_ports.data + at, sizeof port);
        if (allow_port(domain, port, err) < 0)
            return -1;
    }
    return allow_port(domain, proxy_port, err);
}

int landlock_alone(const Setup *setup, const Strings *terminals, Enforcement *enforcement,
                   Error *err)
{
    if (find_abi(enforcement, err) < 0)
        return -1;
    if (enforcement->landlock_abi == 0)
        return fail_errno_as(err, "landlock", "use Landlock");
    if (!enforcement->landlock_files)
        return fail(err, "landlock", "this kernel's Landlock cannot move a file between folders");
    bool has_proxy = enforcement->proxy_port && enforcement->landlock_abi >= LANDLOCK_ABI_TCP;
    CLEANUP(domain_close) Domain domain = {.fd = -1};
    domain.wanted.network = has_proxy ? TCP_BIND | TCP_CONNECT : 0;
    if (domain_begin(&domain, enforcement, err) < 0 ||
        allow_paths(&domain, setup, terminals, err) < 0 ||
        (has_proxy && allow_ports(&domain, setup, enforcement->proxy_port, err) < 0))
        return -1;
    return landlock_enter(domain.fd, err);
}
