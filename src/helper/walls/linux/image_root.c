#include "helper/walls/linux/image_root.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/arena.h"
#include "base/path.h"
#include "helper/init/overlay.h"
#include "helper/walls/linux/guards.h"
#include "helper/walls/populate.h"
#include "os/place.h"

static const struct {
    const char *path;
    mode_t mode;
} usual_folders[] = {
    {"tmp", 01777}, {"root", 0700},     {"run", 0755},
    {"var", 0755},  {"var/tmp", 01777}, {"run/lock", 01777},
};

static int add_folder(int layer, const char *path)
{
    AUTO_CLOSE int folder = place_make(layer, path, true);
    return MIN(folder, 0);
}

static int add_entry(int layer, const Mount *mount)
{
    const char *name = NULL;
    AUTO_CLOSE int parent = place_make_parent(layer, mount->target + 1, &name);
    if (parent < 0)
        return -1;
    if (mount->kind == MOUNT_LINK)
        return place_link(parent, name, mount->source);
    if (mount->kind == MOUNT_FILE)
        return place_write(parent, name, mount->source, mount_source_size(mount));
    return place_create(parent, name, mount->flags & MOUNT_IS_FOLDER) < 0 && errno != EEXIST ? -1
                                                                                             : 0;
}

static bool replaces_images_file(const Mount *mount)
{
    return mount->kind == MOUNT_FILE && starts_with(mount->target, "/etc/") &&
           !strchr(mount->target + strlen("/etc/"), '/');
}

int image_root_prepare(int stock, const Mounts *mounts)
{
    AUTO_CLOSE int above = place_make(stock, OVERLAY_ABOVE_IMAGE, true);
    AUTO_CLOSE int below = place_make(stock, OVERLAY_BELOW_IMAGE, true);
    if (above < 0 || below < 0 || cover_prepare_for_root(stock) < 0)
        return -1;
    for (size_t i = 0; i < COUNT(usual_folders); i++)
        if (mkdirat(below, usual_folders[i].path, usual_folders[i].mode) < 0)
            return -1;
    for (size_t index = 1; index < mounts->count; index++) {
        const Mount *mount = &mounts->items[index];
        if (!(mount->flags & MOUNT_ABSENT) &&
            mounts_holder_of_entry(mounts, index) == mounts->items &&
            add_entry(replaces_images_file(mount) ? above : below, mount) < 0)
            return -1;
    }
    AUTO_ARENA Arena arena = {0};
    const char *start = overlay_image_start(&arena, mounts->items);
    return *start ? add_folder(below, start) : 0;
}

int image_root_open_point(int root, const char *path, bool is_folder)
{
    int point = place_open(root, path);
    if (point >= 0 || errno != ENOENT)
        return point;
    /* All that exists of the way is folders, so nothing is replaced. */
    return place_make(root, path, is_folder);
}

int image_root_fit(Mount *mount, int point, Error *err)
{
    struct stat info;
    if (point >= 0 && fstat(point, &info) == 0) {
        if (mount->kind == MOUNT_HIDE && S_ISREG(info.st_mode))
            mount->flags &= ~(unsigned)MOUNT_IS_FOLDER;
        else if (mount->kind == MOUNT_HIDE && S_ISDIR(info.st_mode))
            mount->flags |= MOUNT_IS_FOLDER;
        if (S_ISDIR(info.st_mode) == !!(mount->flags & MOUNT_IS_FOLDER))
            return 0;
        errno = S_ISLNK(info.st_mode) ? ELOOP : S_ISDIR(info.st_mode) ? EISDIR : ENOTDIR;
    }
    if (errno != ELOOP)
        return fail_errno_as(err, "mount", "use %s in the image as a mount point", mount->target);
    fail(err, "mount", "%s in the image is a symbolic link, or lies behind one", mount->target);
    return with_fix(err, "name the place that the link leads to, or another");
}
