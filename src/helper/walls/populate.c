#include "helper/walls/populate.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/path.h"
#include "os/place.h"

static bool is_real(const Mount *mount)
{
    return mount->kind != MOUNT_PIN && !(mount->flags & MOUNT_ABSENT);
}

const Mount *mounts_holder_of_entry(const Mounts *mounts, size_t index)
{
    const char *target = mounts->items[index].target;
    while (index > 0) {
        const Mount *above = &mounts->items[--index];
        if (is_real(above) && path_within(target, above->target))
            return above;
    }
    return NULL;
}

int populate_entry(int folder, const char *path, const Mount *mount)
{
    if (mount->kind != MOUNT_LINK && mount->kind != MOUNT_FILE) {
        bool is_folder = (mount->flags & MOUNT_IS_FOLDER) || mount->kind == MOUNT_TMPFS;
        AUTO_CLOSE int place = place_make(folder, path, is_folder);
        return place < 0 ? -1 : 0;
    }
    const char *name = NULL;
    AUTO_CLOSE int parent = place_make_parent(folder, path, &name);
    if (parent < 0)
        return -1;
    /* Another backend may have had an empty mount point here. */
    if (unlinkat(parent, name, 0) < 0)
        unlinkat(parent, name, AT_REMOVEDIR);
    return mount->kind == MOUNT_LINK
               ? place_link(parent, name, mount->source)
               : place_write(parent, name, mount->source, mount_source_size(mount));
}

static int populate_folder(const Mounts *mounts, const Mount *ours, Error *err)
{
    AUTO_CLOSE int folder = place_open(AT_FDCWD, ours->source);
    if (folder < 0)
        return fail_errno_as(err, "mount", "open %s", ours->source);
    const Mount *deeper = NULL;
    for (const Mount *mount = ours + 1;
         mount < mounts->items + mounts->count && path_within(mount->target, ours->target);
         mount++) {
        if (!is_real(mount) || (deeper && path_within(mount->target, deeper->target)))
            continue;
        deeper = mount;
        if (populate_entry(folder, path_below(mount->target, ours->target), mount) < 0)
            return fail_errno_as(err, "mount", "create %s inside", mount->target);
    }
    return 0;
}

bool is_scratch_folder(const Mount *mount, const char *scratch)
{
    return scratch && mount->flags & MOUNT_OURS && mount_shows_host(mount) &&
           (path_within(mount->source, scratch) ||
            same(path_name(mount->source), path_name(scratch)));
}

int populate(const Mounts *mounts, const char *scratch, Error *err)
{
    vec_each (mount, mounts) {
        if (!(mount->flags & MOUNT_OURS) || !mount_shows_host(mount))
            continue;
        if (is_scratch_folder(mount, scratch) && mkdir(mount->source, 0700) < 0)
            return fail_errno_as(err, "mount", "make the private folder %s", mount->source);
        if (populate_folder(mounts, mount, err) < 0)
            return -1;
    }
    return 0;
}
