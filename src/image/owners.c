#include "image/owners.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/io.h"
#include "changes/owned.h"
#include "policy/image/record.h"

int owned_layers_add(OwnedLayers *layers, const char *folder, Error *err)
{
    AUTO_BUF Buf list = {0};
    AUTO_VEC Owners owners = {0};
    if (!vec_push(layers, (OwnedLayer){-1}))
        return fail_memory(err);
    OwnedLayer *layer = &layers->items[layers->count - 1];
    AUTO_CLOSE int top = open(folder, O_FOLDER | O_CLOEXEC);
    if (top < 0 || (layer->root = openat(top, IMAGE_LAYER_ROOT, O_FOLDER | O_CLOEXEC)) < 0 ||
        (read_file_at(top, IMAGE_LAYER_OWNERS, &list, GIB) < 0 && errno != ENOENT))
        return fail_errno(err, "read the owners of %s", folder);
    if (!owners_parse(&list, &owners))
        return fail(err, "damaged", "the list of owners in %s is damaged", folder);
    layer->owners = json_object();
    vec_each (owner, &owners) {
        json_t *ids = json_pack("[II]", (json_int_t)owner->uid, (json_int_t)owner->gid);
        if (json_object_set_new_nocheck(layer->owners, owner->path, ids) < 0)
            return fail_memory(err);
    }
    return 0;
}

const json_t *owned_layers_find(const OwnedLayers *layers, const char *path,
                                const json_t *otherwise)
{
    for (size_t i = layers->count; i-- > 0;) {
        struct stat info;
        if (fstatat(layers->items[i].root, path, &info, AT_SYMLINK_NOFOLLOW) == 0)
            return S_ISCHR(info.st_mode) ? otherwise
                                         : json_object_get(layers->items[i].owners, path);
    }
    return otherwise;
}
