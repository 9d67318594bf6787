/*
 * Each overlay gets a folder in `staging`, where its parts have short names. The kernel takes at
 * most 255 bytes for an option, gives commas and colons a meaning, and shows the options to the
 * sandbox in mountinfo, so no host path may appear in them.
 */
#include "helper/init/overlay.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/capability.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/fsuid.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/arena.h"
#include "base/buf.h"

/* Attaches a copy of the host's folder `path` as `name` in the current folder. */
static int stage_folder(const char *path, const char *name, unsigned recursion, int idmap,
                        Error *err)
{
    struct open_how how = {.flags = O_PATH | O_DIRECTORY | O_CLOEXEC,
                           .resolve = RESOLVE_NO_SYMLINKS};
    AUTO_CLOSE int folder = (int)syscall(SYS_openat2, AT_FDCWD, path, &how, sizeof how);
    if (folder < 0)
        return fail_errno(err, "open %s", path);
    AUTO_CLOSE int tree =
        open_tree(folder, "", OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_EMPTY_PATH | recursion);
    if (tree < 0)
        return fail_errno(err, "take %s as a layer", path);

    struct mount_attr mapped = {.attr_set = MOUNT_ATTR_IDMAP, .userns_fd = (uint64_t)idmap};
    if (idmap >= 0 && mount_setattr(tree, "", AT_EMPTY_PATH, &mapped, sizeof mapped) < 0) {
        fail_errno(err, "map the owner of %s", path);
        return with_fix(err, "run hutch as an ordinary user");
    }
    if (mkdir(name, 0700) < 0 || move_mount(tree, "", AT_FDCWD, name, MOVE_MOUNT_F_EMPTY_PATH) < 0)
        return fail_errno(err, "attach %s as a layer", path);
    return 0;
}

static int stage_thrown_away(uint64_t size, const struct stat *source, int idmap, Error *err)
{
    char options[64] = "mode=0700";
    if (size)
        snprintf(options, sizeof options, "mode=0700,size=%" PRIu64 ",nr_inodes=%" PRIu64, size,
                 size / KIB + 64);
    if (mkdir("store", 0700) < 0 ||
        mount("tmpfs", "store", "tmpfs", MS_NOSUID | MS_NODEV, options) < 0 ||
        mkdir("store/upper", 0700) < 0 || mkdir("store/work", 0700) < 0 ||
        symlink("store/upper", "upper") < 0 || symlink("store/work", "work") < 0 ||
        (idmap >= 0 && chown("upper", source->st_uid, source->st_gid) < 0) ||
        chmod("upper", source->st_mode & 07777) < 0)
        return fail_errno(err, "make a layer in memory");
    return 0;
}

/* The next part of Mount.layers, or NULL. */
static const char *next_part(Arena *arena, const char **rest)
{
    const char *part = *rest;
    if (!*part)
        return NULL;
    /* From the second byte, because the first part may be "/". */
    const char *end = strstr(part + 1, LAYER_SEPARATOR);
    size_t length = end ? (size_t)(end - part) : strlen(part);
    *rest = part + length + (end ? strlen(LAYER_SEPARATOR) : 0);
    return arena_slice(arena, part, length);
}

static int stage_kept(const char *layers, int idmap, Buf *lower, Error *err)
{
    AUTO_ARENA Arena arena = {0};
    /* Only real root may leave out the mounts beneath a folder, and only it needs to. */
    unsigned recursion = idmap < 0 ? AT_RECURSIVE : 0;
    if (stage_folder(next_part(&arena, &layers), "store", recursion, idmap, err) < 0)
        return -1;

    const char *part;
    for (int i = 0; (part = next_part(&arena, &layers)); i++) {
        const char *name = i == 0 ? "upper" : i == 1 ? "work" : arena_printf(&arena, "%d", i - 1);
        if (symlink(arena_printf(&arena, "store/%s", part), name) < 0)
            return fail_errno(err, "name the layer %s", part);
        if (i >= 2)
            buf_printf(lower, "%s:", name);
    }
    return 0;
}

typedef struct {
    uid_t uid;
    gid_t gid;
    struct __user_cap_data_struct capabilities[_LINUX_CAPABILITY_U32S_3];
} Credentials;

static int call_on_capabilities(long call, Credentials *credentials)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    return (int)syscall(call, &header, credentials->capabilities);
}

/* Changing the file-system ids can drop the capabilities over files, so they come last. */
static int take_on(Credentials *credentials)
{
    setfsgid(credentials->gid);
    setfsuid(credentials->uid);
    return call_on_capabilities(SYS_capset, credentials);
}

/*
 * userxattr   the only kind that an ordinary user may write; root's layers are the same for it
 * index       some distributions turn it on, and it ties a layer to those it was first used with
 * volatile    otherwise every unmount waits for the whole file system to be written out
 */
static int create_overlay(const char *lower, bool user_xattrs)
{
    AUTO_CLOSE int context = fsopen("overlay", FSOPEN_CLOEXEC);
    if (context < 0 || fsconfig(context, FSCONFIG_SET_STRING, "source", "overlay", 0) < 0 ||
        fsconfig(context, FSCONFIG_SET_STRING, "lowerdir", lower, 0) < 0 ||
        fsconfig(context, FSCONFIG_SET_STRING, "upperdir", "upper", 0) < 0 ||
        fsconfig(context, FSCONFIG_SET_STRING, "workdir", "work", 0) < 0 ||
        fsconfig(context, FSCONFIG_SET_STRING, "index", "off", 0) < 0 ||
        fsconfig(context, FSCONFIG_SET_FLAG, "volatile", NULL, 0) < 0 ||
        (user_xattrs && fsconfig(context, FSCONFIG_SET_FLAG, "userxattr", NULL, 0) < 0) ||
        fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) < 0)
        return -1;
    return fsmount(context, FSMOUNT_CLOEXEC, MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV);
}

/*
 * An overlay works with its creator's credentials, and what it makes must belong to the source's
 * owner. With CAP_DAC_READ_SEARCH it would also store a handle of the host's file in each copy,
 * unlike an ordinary user's, and give ESTALE once that file shows under another name too.
 */
static int create_overlay_as(const struct stat *owner, const char *lower, bool user_xattrs)
{
    Credentials own = {(uid_t)setfsuid((uid_t)-1), (gid_t)setfsgid((gid_t)-1)};
    if (call_on_capabilities(SYS_capget, &own) < 0)
        return -1;
    Credentials creator = own;
    creator.uid = owner->st_uid;
    creator.gid = owner->st_gid;
    creator.capabilities[0].effective &= ~CAP_TO_MASK(CAP_DAC_READ_SEARCH);
    if (take_on(&creator) < 0)
        return -1;
    AUTO_CLOSE int overlay = create_overlay(lower, user_xattrs);
    return take_on(&own) < 0 ? -1 : take_fd(&overlay);
}

static int make_here(const Mount *mount, int idmap, Error *err)
{
    struct stat source;
    if (stage_folder(mount->source, "source", 0, idmap, err) < 0)
        return -1;
    if (stat("source", &source) < 0)
        return fail_errno(err, "inspect %s", mount->source);

    AUTO_BUF Buf lower = {0};
    if (mount->layers ? stage_kept(mount->layers, idmap, &lower, err) < 0
                      : stage_thrown_away(mount->size, &source, idmap, err) < 0)
        return -1;
    buf_puts(&lower, "source");
    if (lower.failed)
        return fail_memory(err);

    /* A tmpfs has no user attributes before Linux 6.6, and root can do without them there. */
    int overlay = idmap < 0 ? create_overlay(lower.data, true)
                            : create_overlay_as(&source, lower.data, mount->layers != NULL);
    if (overlay >= 0)
        return overlay;
    fail_errno_as(err, "overlay", "mount an overlay on %s", mount->source);
    return with_fix(err, "copy-on-write needs overlayfs, and Linux 5.11 (5.19 for root)");
}

int overlay_make(const Mount *mount, int staging, int idmap, Error *err)
{
    AUTO_CLOSE int previous = open(".", O_PATH | O_CLOEXEC);
    char folder[] = "overlay-XXXXXX";
    if (fchdir(staging) < 0 || !mkdtemp(folder) || chdir(folder) < 0)
        return fail_errno(err, "make a place for the layers of %s", mount->source);
    int overlay = make_here(mount, idmap, err);
    best_effort(fchdir(previous));
    return overlay;
}

int overlay_make_in(int folder)
{
    AUTO_CLOSE int previous = open(".", O_PATH | O_CLOEXEC);
    struct stat owner;
    if (previous < 0 || fstat(folder, &owner) < 0 || fchdir(folder) < 0)
        return -1;
    AUTO_CLOSE int overlay = create_overlay_as(&owner, "source", true);
    return fchdir(previous) < 0 ? -1 : take_fd(&overlay);
}
