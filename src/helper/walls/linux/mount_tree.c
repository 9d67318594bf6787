#include "helper/walls/linux/mount_tree.h"

#include <fcntl.h>

#include "base/util.h"

int mount_tree_clone(int place)
{
    return open_tree(place, "", OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_EMPTY_PATH | AT_RECURSIVE);
}

int mount_tree_create(const char *type, const char *const *options, unsigned attributes)
{
    AUTO_CLOSE int context = fsopen(type, FSOPEN_CLOEXEC);
    if (context < 0 || fsconfig(context, FSCONFIG_SET_STRING, "source", type, 0) < 0)
        return -1;
    for (; options && *options; options += 2)
        if (fsconfig(context, FSCONFIG_SET_STRING, options[0], options[1], 0) < 0)
            return -1;
    if (fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) < 0)
        return -1;
    return fsmount(context, FSMOUNT_CLOEXEC, attributes);
}

int mount_tree_restrict(int tree, uint64_t attributes, bool recursive)
{
    struct mount_attr change = {.attr_set = attributes};
    unsigned flags = AT_EMPTY_PATH | (recursive ? AT_RECURSIVE : 0);
    return mount_setattr(tree, "", flags, &change, sizeof change);
}

int mount_tree_idmap(int tree, int user_namespace)
{
    struct mount_attr change = {.attr_set = MOUNT_ATTR_IDMAP,
                                .userns_fd = (uint64_t)user_namespace};
    if (mount_setattr(tree, "", AT_EMPTY_PATH | AT_RECURSIVE, &change, sizeof change) == 0)
        return 0;
    /* A mount beneath it that cannot be mapped shows its true owners, which gives nothing away. */
    return mount_setattr(tree, "", AT_EMPTY_PATH, &change, sizeof change);
}

int mount_tree_attach(int tree, int place)
{
    return mount_tree_attach_at(tree, place, "");
}

int mount_tree_attach_at(int tree, int folder, const char *name)
{
    return move_mount(tree, "", folder, name, MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH);
}

int mount_tree_bind(int from, int place, uint64_t attributes)
{
    AUTO_CLOSE int tree = mount_tree_clone(from);
    if (tree < 0 || (attributes && mount_tree_restrict(tree, attributes, true) < 0))
        return -1;
    return mount_tree_attach(tree, place);
}
