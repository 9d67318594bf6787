/* `hutch image commit`: a workspace's image, with the layers of its root on top. */
#include "cli/image/commit.h"

#include "changes/image_root.h"
#include "image/sources.h"
#include "policy/image/image.h"
#include "sandbox/pause.h"
#include "workspace/review/pause.h"

static int add_root_layers(Assembly *assembly, const Store *store, Error *err)
{
    CLEANUP(policy_release) Policy *policy = record_read_policy(store, err);
    if (!policy)
        return -1;
    Subids ids;
    FolderKind kind = image_has_subids(policy, &ids) ? FOLDER_UPPER : FOLDER_UPPER_OF_ONE_ID;
    AUTO_CLOSE int root = -1;
    AUTO_STACK Stack stack = STACK_INIT;
    if (side_store_open(store->folder, ROOT_STORE, false, &root, err) < 0 ||
        (root >= 0 && stack_open(&stack, root, false, err) < 0))
        return -1;
    for (size_t i = stack.count; i-- > 0;) {
        const char *path = arena_printf(
            &stack.arena, "%s/" ROOT_STORE "/" CHANGES_FOLDER "/" LAYERS_FOLDER "/%s/" LAYER_FILES,
            store->path, stack.layers[i].id.text);
        if (image_add_folder(assembly, path, kind, err) < 0)
            return -1;
    }
    return 0;
}

json_t *image_commit(Assembly *assembly, const char *workspace, const char *name, Error *err)
{
    static const char *const of_the_old[] = {"version", "name",   "id",   "stored",
                                             "size",    "layers", "blobs"};
    AUTO_STORE Store *store = store_open(NULL, workspace, err);
    if (!store)
        return NULL;
    if (!store_has_image(store->folder)) {
        fail(err, "usage", "the workspace has no image");
        with_fix(err, "only one that was made with --image can be committed");
        return NULL;
    }
    AUTO_PAUSED Paused paused = PAUSED_INIT;
    AUTO_JSON json_t *record = paused_open(&paused, store, NULL, err) < 0
                                   ? NULL
                                   : images_read_record(store->folder, IMAGE_PINNED, err);
    if (!record || assembly_add_image(assembly, record, err) < 0 ||
        add_root_layers(assembly, store, err) < 0 ||
        (paused.workdir.pause >= 0 && sandbox_resume(paused.workdir.pause, err) < 0))
        return NULL;
    for (size_t i = 0; i < COUNT(of_the_old); i++)
        json_object_del(record, of_the_old[i]);
    return assembly_publish(assembly, name, NULL, record, err);
}
