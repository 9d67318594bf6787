#include "changes/caches.h"

#include <fcntl.h>
#include <sha1.h>

#include "base/tree.h"
#include "changes/diagnose.h"
#include "changes/entry.h"
#include "helper/init/overlay.h"

/* In the workspace's folder. No sandbox sees it, so nothing on the way to a layer is planted. */
#define CACHE_LAYERS "cache-layers"

/* An overlay's root takes its owner from the upper layer. */
static int make_for_owner(int dir, const char *name, const struct stat *source)
{
    if (mkdirat(dir, name, 0700) < 0 && errno != EEXIST)
        return -1;
    return geteuid() == 0 ? fchownat(dir, name, source->st_uid, source->st_gid, AT_SYMLINK_NOFOLLOW)
                          : 0;
}

void cache_layer_prepare(Plan *plan, Mount *mount, const Keeping *keeping)
{
    char id[SHA1_DIGEST_STRING_LENGTH];
    SHA1Data((const uint8_t *)mount->source, strlen(mount->source), id);
    const char *name = arena_printf(&plan->arena, CACHE_LAYERS "/%s", id);
    struct stat source;
    if (stat(mount->source, &source) < 0 || tree_make(keeping->folder, CACHE_LAYERS, 0700) < 0 ||
        make_for_owner(keeping->folder, name, &source) < 0)
        return;
    AUTO_CLOSE int holder = open_beneath(keeping->folder, name, O_RDONLY | O_DIRECTORY);
    Error ignored;
    /* overlayfs refuses a work folder that a volatile mount has used, so it is made anew. */
    if (holder < 0 || diagnose_file_system(holder, keeping->path, &ignored) < 0 ||
        tree_remove(holder, "work") < 0 || make_for_owner(holder, "work", &source) < 0 ||
        make_for_owner(holder, "upper", &source) < 0)
        return;
    mount->layers = arena_printf(
        &plan->arena, "%s/%s" LAYER_SEPARATOR "upper" LAYER_SEPARATOR "work", keeping->path, name);
}
