#include "helper/walls/linux/identity.h"

#include <fcntl.h>
#include <grp.h>
#include <linux/securebits.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/fsuid.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include "base/io.h"
#include "os/process.h"
#include "os/subids.h"
#include "wire/inside_ids.h"

enum {
    /* In a range that neither distributions nor systemd hand out. */
    STRANGER_ID = 0x70686368,
};

static const uint64_t ID_COUNT = UINT32_MAX;

int map_own_ids(Ids inside, Ids outside, Error *err)
{
    char uid_map[32];
    char gid_map[32];
    snprintf(uid_map, sizeof uid_map, "%u %u 1", inside.uid, outside.uid);
    snprintf(gid_map, sizeof gid_map, "%u %u 1", inside.gid, outside.gid);
    if (write_text_at(AT_FDCWD, "/proc/self/uid_map", uid_map) < 0 ||
        write_text_at(AT_FDCWD, "/proc/self/setgroups", "deny") < 0 ||
        write_text_at(AT_FDCWD, "/proc/self/gid_map", gid_map) < 0)
        return fail_errno_as(err, "user_namespace", "map ids in a new user namespace");
    return 0;
}

int enter_user_namespace(Ids inside, Error *err)
{
    Ids outside = {geteuid(), getegid()};
    if (unshare(CLONE_NEWUSER) < 0)
        return fail_errno_as(err, "user_namespace", "create a user namespace");
    return map_own_ids(inside, outside, err);
}

static void add_extent(Buf *map, uint64_t from, uint64_t to, uint64_t count)
{
    if (count > 0)
        buf_printf(map, "%u %u %u\n", (unsigned)from, (unsigned)to, (unsigned)count);
}

typedef struct {
    uint64_t
        count; /* so many ids are mapped, and no others; or 0 for one, and the rest as they are */
    bool swap; /* that one is also mapped in reverse */
} MapShape;

static int write_map(int process, const char *name, uint64_t from, uint64_t to, MapShape shape)
{
    uint64_t low = MIN(from, to);
    uint64_t high = MAX(from, to);
    AUTO_BUF Buf map = {0};
    add_extent(&map, from, to, shape.count ?: 1);
    if (shape.count)
        return write_text_at(process, name, buf_text(&map));
    add_extent(&map, to, from, shape.swap && from != to);
    add_extent(&map, 0, 0, low);
    add_extent(&map, low + 1, low + 1, high - MIN(high, low + 1));
    add_extent(&map, high + 1, high + 1, ID_COUNT - high - 1);
    return write_text_at(process, name, buf_text(&map));
}

/* Runs in the child, with CLONE_FILES. Its /proc folder stays usable until it is reaped. */
static int open_own_folder(void *context)
{
    int *fd = context;
    *fd = openat(*fd, "self", O_PATH | O_DIRECTORY | O_CLOEXEC);
    return 0;
}

/* A map of many ids must be written from outside, so a child makes the namespace for us. */
static int make_namespace(int host_proc, Ids from, Ids to, MapShape shape)
{
    static _Alignas(16) char stack[32 * KIB];
    int folder = host_proc;
    int flags = CLONE_NEWUSER | CLONE_VM | CLONE_VFORK | CLONE_FILES | SIGCHLD;
    pid_t child = clone(open_own_folder, stack + sizeof stack, flags, &folder);
    if (child < 0)
        return -1;
    int made = -1;
    if (folder >= 0 && write_map(folder, "uid_map", from.uid, to.uid, shape) == 0 &&
        write_map(folder, "gid_map", from.gid, to.gid, shape) == 0)
        made = openat(folder, "ns/user", O_RDONLY | O_CLOEXEC);
    int problem = errno;
    close_fd(&folder);
    process_reap(child);
    errno = problem;
    return made;
}

/* The securebit keeps our capabilities. */
int create_files_as(Ids ids)
{
    if (prctl(PR_SET_SECUREBITS, SECBIT_NO_SETUID_FIXUP) < 0)
        return -1;
    setfsgid(ids.gid);
    setfsuid(ids.uid);
    errno = EPERM;
    return (uid_t)setfsuid((uid_t)-1) == ids.uid && (gid_t)setfsgid((gid_t)-1) == ids.gid ? 0 : -1;
}

static int add_idmap(Identity *identity, Ids owner, MapShape shape, Error *err)
{
    /* The files in /proc that hold the maps are root's. */
    Ids stranger = {STRANGER_ID, STRANGER_ID};
    create_files_as((Ids){0, 0});
    int namespace = make_namespace(identity->host_proc, owner, stranger, shape);
    if (namespace < 0)
        return fail_errno_as(err, "user_namespace", "create a user namespace");
    if (create_files_as(stranger) < 0)
        return fail_errno_as(err, "idmap", "take an unprivileged id");
    Idmap made = {owner, namespace, shape.count > 0};
    return vec_push(&identity->idmaps, made) ? namespace : fail_memory(err);
}

int identity_idmap(Identity *identity, Ids owner, Error *err)
{
    vec_each (idmap, &identity->idmaps)
        if (!idmap->is_for_image && idmap->owner.uid == owner.uid && idmap->owner.gid == owner.gid)
            return idmap->namespace;
    return add_idmap(identity, owner, (MapShape){0}, err);
}

Ids sole_owner(const Mounts *mounts)
{
    Ids owner = {0, 0};
    vec_each (mount, mounts) {
        struct stat info;
        if ((mount->kind != MOUNT_WRITE && mount->kind != MOUNT_OVERLAY) ||
            lstat(mount->source, &info) < 0)
            continue;
        if (info.st_uid == 0 || (owner.uid != 0 && info.st_uid != owner.uid))
            return (Ids){0, 0};
        owner = (Ids){info.st_uid, info.st_gid};
    }
    return owner;
}

static int begin_as_owner(Identity *identity, Ids owner, Error *err)
{
    AUTO_CLOSE int namespace =
        make_namespace(identity->host_proc, identity->inside, owner, (MapShape){.swap = true});
    if (namespace < 0)
        return enter_user_namespace(identity->inside, err);
    if (setns(namespace, CLONE_NEWUSER) < 0 || create_files_as(identity->inside) < 0)
        return fail_errno_as(err, "user_namespace", "enter a user namespace");
    identity->kind = AS_OWNER;
    identity->is_host_root = false;
    return 0;
}

static int begin_as_stranger(Identity *identity, const Setup *setup, Error *err)
{
    /* Root in an image has power over each id that is mapped, so none of the host's may be. */
    static const uint64_t counts[] = {
        [IMAGE_SINGLE_ID] = 1, [IMAGE_SUBORDINATE_IDS] = IMAGE_ID_COUNT};
    MapShape shape = {counts[setup->traits.image_ids]};
    identity->kind = AS_STRANGER;
    identity->is_host_root = false;
    /* The namespace that commands will live in is the idmap of their inside ids. */
    if (add_idmap(identity, identity->inside, shape, err) < 0) {
        error_set_code(err, "idmap");
        return -1;
    }
    return 0;
}

Identity identity_of_caller(void)
{
    RootKind root = root_kind();
    Ids ids = {geteuid(), getegid()};
    return (Identity){.inside = ids,
                      .outside = ids,
                      .is_real_root = root == ROOT_OF_MACHINE,
                      .was_root = root != ROOT_NONE,
                      .is_host_root = root >= ROOT_IN_DISGUISE,
                      .host_proc = -1};
}

static void prepare(Identity *identity, const Setup *setup)
{
    if (setup->traits.image_ids)
        identity->inside = (Ids){0, 0};
    else if (identity->inside.uid == 0 && setup->traits.allow_nesting)
        identity->inside = (Ids){NESTING_ID, NESTING_ID};
    identity->host_proc = open("/proc", O_PATH | O_DIRECTORY | O_CLOEXEC);
}

int identity_clone_flags(const Identity *identity)
{
    return CLONE_NEWPID | (identity->is_real_root ? 0 : CLONE_NEWUSER);
}

int identity_begin_as_clone(Identity *identity, const Setup *setup, Error *err)
{
    prepare(identity, setup);
    if (identity->is_real_root)
        return begin_as_stranger(identity, setup, err);
    return identity_waits_for_maps(identity, setup)
               ? 0
               : map_own_ids(identity->inside, identity->outside, err);
}

static int enter_without_idmap(Identity *identity, const Setup *setup, Error *err)
{
    if (identity->is_real_root && setup->traits.image_ids) {
        fail(err, "overlay", "root has no idmapped mounts here, and an image needs them");
        return with_fix(err, "run hutch as an ordinary user");
    }
    if (identity_waits_for_maps(identity, setup))
        return unshare(CLONE_NEWUSER) < 0
                   ? fail_errno_as(err, "user_namespace", "create a user namespace")
                   : 0;
    Ids owner = identity->is_real_root ? sole_owner(&setup->mounts) : (Ids){0, 0};
    return owner.uid ? begin_as_owner(identity, owner, err)
                     : enter_user_namespace(identity->inside, err);
}

int identity_begin(Identity *identity, const Setup *setup, Error *err)
{
    prepare(identity, setup);
    /* The idmap comes first: a child made later would become the new PID space's init. */
    if (identity->is_real_root && !setup->traits.without_idmap) {
        if (begin_as_stranger(identity, setup, err) < 0)
            return -1;
        return unshare(CLONE_NEWPID) < 0 ? fail_errno_as(err, "idmap", "act as root") : 0;
    }
    if (enter_without_idmap(identity, setup, err) < 0)
        return -1;
    if (unshare(CLONE_NEWPID) < 0)
        return fail_errno_as(err, "pid_namespace", "create a PID namespace");
    return 0;
}

int identity_finish(Identity *identity, Error *err)
{
    Ids ids = identity->inside;
    if (identity->kind == AS_STRANGER &&
        (setns(identity->idmaps.items[0].namespace, CLONE_NEWUSER) < 0 ||
         prctl(PR_SET_SECUREBITS, SECBIT_NO_SETUID_FIXUP) < 0))
        return fail_errno_as(err, "user_namespace", "enter a user namespace");
    if (identity->kind != AS_CALLER &&
        (setgroups(0, NULL) < 0 || setresgid(ids.gid, ids.gid, ids.gid) < 0 ||
         setresuid(ids.uid, ids.uid, ids.uid) < 0))
        return fail_errno_as(err, "user_namespace", "give up root's ids");

    vec_each (idmap, &identity->idmaps)
        close(idmap->namespace);
    vec_free(&identity->idmaps);
    return 0;
}
