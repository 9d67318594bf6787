#include "helper/walls/linux/guards.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/random.h"
#include "helper/walls/linux/mount_tree.h"
#include "helper/walls/linux/stale.h"

#define HIDDEN_FILE "hidden-file"

int cover_make(int stock, bool is_folder)
{
    const char *name = is_folder ? "hidden-folder" : HIDDEN_FILE;
    if ((is_folder ? mkdirat(stock, name, 0555) : mknodat(stock, name, S_IFREG, 0)) < 0 &&
        errno != EEXIST)
        return -1;
    AUTO_CLOSE int tree = open_tree(stock, name, OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC);
    return tree < 0 || mount_tree_restrict(tree, MOUNT_TREE_READ_ONLY, false) < 0 ? -1
                                                                                  : take_fd(&tree);
}

int cover_prepare_for_root(int stock)
{
    return mknodat(stock, HIDDEN_FILE, S_IFCHR, 0);
}

int shadow_make(int stock, size_t index, int tree)
{
    AUTO_CLOSE int place = place_make(stock, shadow_path(index, "").text, true);
    return place < 0 ? -1 : mount_tree_bind(tree, place, 0);
}

int shadow_pin(int stock, size_t index, const char *path)
{
    AUTO_CLOSE int place = place_open(stock, shadow_path(index, path).text);
    return place < 0 ? -1 : mount_tree_bind(place, place, 0);
}

int file_cover_make(int stock, const Mount *file)
{
    char name[32];
    snprintf(name, sizeof name, "file-%016" PRIx64, random_for_name());
    AUTO_CLOSE int tree = place_write(stock, name, file->source, mount_source_size(file)) < 0
                              ? -1
                              : open_tree(stock, name, OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC);
    return tree < 0 || mount_tree_restrict(tree, MOUNT_TREE_READ_ONLY, false) < 0 ? -1
                                                                                  : take_fd(&tree);
}
