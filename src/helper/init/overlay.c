/*
 * Each overlay gets a folder in `staging`, where its parts have short names. The kernel takes at
 * most 255 bytes for an option, gives commas and colons a meaning, and shows the options to the
 * sandbox in mountinfo, so no host path may appear in them.
 */
#include "helper/init/overlay.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/capability.h>
#include <stdio.h>
#include <sys/fsuid.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/arena.h"
#include "base/buf.h"
#include "os/linux/syscalls.h"

enum {
    MAX_OPTION = 255
};

/* Attaches a copy of the host's folder `path` as `name` in the current folder. */
static int stage_folder(const char *path, const char *name, unsigned recursion, int idmap,
                        Error *err)
{
    struct open_how how = {.flags = O_PATH | O_DIRECTORY | O_CLOEXEC,
                           .resolve = RESOLVE_NO_SYMLINKS};
    AUTO_CLOSE int folder = openat2(AT_FDCWD, path, &how, sizeof how);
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

/* The layers below the upper one, as the option "lowerdir" lists them. */
typedef struct {
    Buf names;
    size_t count;
} Lower;

static void lower_free(Lower *lower)
{
    buf_free(&lower->names);
}

/* Gives a folder the shortest name that is free, so that a hundred fit the option. */
static int add_lower(Lower *lower, const char *folder, const char *path, Error *err)
{
    static const char letters[] = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
    size_t base = strlen(letters);
    char name[] = {letters[lower->count % base], letters[lower->count / base % base], '\0'};
    if (lower->count++ < base)
        name[1] = '\0';
    AUTO_ARENA Arena arena = {0};
    if (symlink(arena_printf(&arena, "%s/%s", folder, path), name) < 0)
        return fail_errno(err, "name the layer %s", path);
    buf_printf(&lower->names, "%s%s", lower->names.size ? ":" : "", name);
    return 0;
}

/* Only real root may leave out the mounts beneath a folder, and only it needs to. */
static int stage_tree(const char *path, const char *name, int idmap, Error *err)
{
    return stage_folder(path, name, idmap < 0 ? AT_RECURSIVE : 0, idmap, err);
}

static int stage_kept(const char *layers, int idmap, Lower *lower, Error *err)
{
    AUTO_ARENA Arena arena = {0};
    if (stage_tree(layers_next_part(&arena, &layers), "store", idmap, err) < 0)
        return -1;
    static const char *const names[] = {"upper", "work"};
    for (size_t i = 0; i < COUNT(names); i++)
        if (symlink(arena_printf(&arena, "store/%s", layers_next_part(&arena, &layers) ?: ""),
                    names[i]) < 0)
            return fail_errno(err, "name the %s folder", names[i]);
    for (const char *part; (part = layers_next_part(&arena, &layers));)
        if (add_lower(lower, "store", part, err) < 0)
            return -1;
    return 0;
}

const char *overlay_image_start(Arena *arena, const Mount *mount)
{
    const char *rest = mount->source;
    layers_next_part(arena, &rest);
    const char *start = layers_next_part(arena, &rest) ?: "";
    return starts_with(start, "./") ? start + 2 : "";
}

static int add_image_layers(const Mount *mount, Lower *lower, Error *err)
{
    AUTO_ARENA Arena arena = {0};
    const char *rest = mount->source;
    layers_next_part(&arena, &rest);
    layers_next_part(&arena, &rest);
    if (add_lower(lower, "..", OVERLAY_ABOVE_IMAGE, err) < 0)
        return -1;
    for (const char *part; (part = layers_next_part(&arena, &rest));)
        if (add_lower(lower, "source", part, err) < 0)
            return -1;
    return add_lower(lower, "..", OVERLAY_BELOW_IMAGE, err);
}

/* Since Linux 6.8, layers that do not fit one option can be given one by one. */
static int set_lower(int context, const char *lower)
{
    if (strlen(lower) <= MAX_OPTION)
        return fsconfig(context, FSCONFIG_SET_STRING, "lowerdir", lower, 0);
    AUTO_ARENA Arena arena = {0};
    for (size_t length; (length = strcspn(lower, ":")) > 0;
         lower += length + (lower[length] == ':'))
        if (fsconfig(context, FSCONFIG_SET_STRING, "lowerdir+", arena_slice(&arena, lower, length),
                     0) < 0)
            return -1;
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
        set_lower(context, lower) < 0 ||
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

/* `source` gets the owner and mode that the overlay's top is to have. */
static int stage_source(const Mount *mount, int idmap, struct stat *source, Error *err)
{
    AUTO_ARENA Arena arena = {0};
    const char *rest = mount->source;
    bool is_image = mount->kind == MOUNT_IMAGE;
    if (is_image ? stage_tree(layers_next_part(&arena, &rest), "source", idmap, err) < 0
                 : stage_folder(mount->source, "source", 0, idmap, err) < 0)
        return -1;
    if (stat("source", source) < 0)
        return fail_errno(err, "inspect the source of %s", mount->target);
    if (is_image)
        source->st_mode = 0755;
    return 0;
}

static int make_here(const Mount *mount, int idmap, Error *err)
{
    struct stat source;
    bool is_image = mount->kind == MOUNT_IMAGE;
    CLEANUP(lower_free) Lower lower = {0};
    if (stage_source(mount, idmap, &source, err) < 0 ||
        (mount->layers ? stage_kept(mount->layers, idmap, &lower, err) < 0
                       : stage_thrown_away(mount->size, &source, idmap, err) < 0) ||
        (is_image && add_image_layers(mount, &lower, err) < 0))
        return -1;
    if (!is_image)
        buf_puts(&lower.names, lower.count ? ":source" : "source");
    if (lower.names.failed)
        return fail_memory(err);

    /* A tmpfs has no user attributes before Linux 6.6, and root can do without them there. */
    int overlay = idmap < 0
                      ? create_overlay(lower.names.data, true)
                      : create_overlay_as(&source, lower.names.data, mount->layers || is_image);
    if (overlay >= 0)
        return overlay;
    fail_errno_as(err, "overlay", "mount an overlay on %s", is_image ? "the image" : mount->source);
    if (lower.names.size > MAX_OPTION)
        return with_fix(err, "more than 100 layers need Linux 6.8");
    return with_fix(err, "%s needs overlayfs, and Linux 5.11 (5.19 for root)",
                    is_image ? "an image" : "copy-on-write");
}

int overlay_make(const Mount *mount, int staging, int idmap, Error *err)
{
    AUTO_CLOSE int previous = open(".", O_PATH | O_CLOEXEC);
    char folder[] = "overlay-XXXXXX";
    if (fchdir(staging) < 0 || !mkdtemp(folder) || chdir(folder) < 0)
        return fail_errno(err, "make a place for the layers of %s", mount->target);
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
