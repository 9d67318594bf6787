/* Looking a path up in a stack of layers, as overlayfs would. */
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include "changes/layers.h"
#include "image/unpack.h"
#include "os/place.h"

bool folder_is_opaque(int folder)
{
    char value;
    return fgetxattr(folder, OPAQUE_ATTRIBUTE, &value, 1) == 1 && value == 'y';
}

static int open_subfolder(int parent, const char *name)
{
    return openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

/* After a failure, `is_final` says whether this layer hides the path in those below it. */
static int open_in_layer(int layer, const char *path, bool *is_final)
{
    AUTO_CLOSE int folder = open_subfolder(layer, IMAGE_LAYER_ROOT);
    char name[NAME_MAX + 2] = "";
    while (folder >= 0 && place_next_name(&path, name)) {
        AUTO_CLOSE int parent = folder;
        folder = open_subfolder(parent, name);
        *is_final |= folder >= 0 && folder_is_opaque(folder);
    }
    struct stat info;
    if (folder < 0 || fstatat(folder, name, &info, AT_SYMLINK_NOFOLLOW) < 0) {
        *is_final |= errno != ENOENT;
        return -1;
    }
    *is_final = true;
    errno = ENOENT;
    return S_ISREG(info.st_mode) ? openat(folder, name, O_RDONLY | O_NOFOLLOW | O_CLOEXEC) : -1;
}

int lower_open(const Unpacking *unpacking, const char *path)
{
    bool is_final = false;
    errno = ENOENT;
    for (size_t i = unpacking->lower.count; i-- > 0 && !is_final;) {
        AUTO_CLOSE int layer = open_subfolder(unpacking->layers, unpacking->lower.items[i]);
        int file = layer < 0 ? -1 : open_in_layer(layer, path, &is_final);
        if (file >= 0 || layer < 0)
            return file;
    }
    return -1;
}
