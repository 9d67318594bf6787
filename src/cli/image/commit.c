/* `hutch image commit`: a workspace's image, with the layers of its root on top. */
#include "cli/image/commit.h"

#include <fcntl.h>

#include "changes/overlays.h"
#include "changes/stack.h"
#include "image/sources.h"
#include "workspace/workspace.h"

#define ROOT_STORE "root"

static int add_root_layers(Assembly *assembly, const Store *store, Error *err)
{
    AUTO_CLOSE int root = openat(store->folder, ROOT_STORE, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (root < 0)
        return errno == ENOENT ? 0
                               : fail_errno_as(err, "state", "open %s/" ROOT_STORE, store->path);
    AUTO_STACK Stack stack = STACK_INIT;
    if (stack_open(&stack, root, false, err) < 0)
        return -1;
    for (size_t i = stack.count; i-- > 0;) {
        const char *path = arena_printf(
            &stack.arena, "%s/" ROOT_STORE "/" CHANGES_FOLDER "/" LAYERS_FOLDER "/%s/" LAYER_FILES,
            store->path, stack.layers[i].id.text);
        if (image_add_folder(assembly, path, true, err) < 0)
            return -1;
    }
    return 0;
}

static json_t *read_pinned(const Store *store, Error *err)
{
    json_t *record = images_read_record(store->folder, IMAGE_PINNED, err);
    if (!record && err->errnum == ENOENT) {
        fail(err, "usage", "the workspace has no image");
        with_fix(err, "only one that was made with --image can be committed");
    }
    return record;
}

json_t *image_commit(Assembly *assembly, const char *workspace, const char *name, Error *err)
{
    static const char *const of_the_old[] = {"version", "name",   "id",   "stored",
                                             "size",    "layers", "blobs"};
    AUTO_STORE Store *store = store_open(NULL, workspace, err);
    AUTO_JSON json_t *record = store ? read_pinned(store, err) : NULL;
    AUTO_UNLOCK int gate = record ? workspace_halt(store, err) : -1;
    if (gate < 0)
        return NULL;
    /* A change of its policy may have brought another image while we waited. */
    json_decref(record);
    if (!(record = read_pinned(store, err)) || overlays_recover(store->folder, err) < 0 ||
        assembly_add_image(assembly, record, err) < 0 || add_root_layers(assembly, store, err) < 0)
        return NULL;
    for (size_t i = 0; i < COUNT(of_the_old); i++)
        json_object_del(record, of_the_old[i]);
    return assembly_publish(assembly, name, NULL, record, err);
}
