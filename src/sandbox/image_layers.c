#include "sandbox/image_layers.h"

#include <fcntl.h>
#include <sys/file.h>

#include "base/path.h"
#include "policy/image/image.h"
#include "sandbox/privileged.h"

static bool has(int layer, const char *name)
{
    return faccessat(layer, name, F_OK, 0) == 0;
}

static int make_owned(int layer, Error *err)
{
    json_t *request = json_pack("{ss}", "do", "own_layer");
    AUTO_JSON json_t *done = privileged_ask(&(PrivilegedCall){request, &layer, 1}, err);
    return done ? 0 : with_context(err, "give the image's files their owners");
}

static int hold_layer(LayerLocks *locks, const Plan *plan, const char *name, Error *err)
{
    AUTO_ARENA Arena arena = {0};
    const char *path = arena_printf(&arena, "%s/" IMAGE_LAYERS "/%s", plan->state, name);
    AUTO_CLOSE int layer = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (layer < 0 ? errno != ENOENT : TEMP_FAILURE_RETRY(flock(layer, LOCK_SH)) < 0)
        return fail_errno_as(err, "state", "open %s", path);
    /* By its path, since it may have been moved away while we waited. */
    if (!has(AT_FDCWD, path_join(&arena, path, IMAGE_LAYER_ROOT))) {
        fail(err, "no_image", "a layer of the image %.200s is missing", plan->image->name);
        return with_fix(err, "pull or import the image again");
    }
    if (plan->subids.uid && has(layer, IMAGE_LAYER_OWNERS) &&
        !has(layer, image_owned_name(&arena, plan->subids)) && make_owned(layer, err) < 0)
        return -1;
    if (!vec_push(locks, layer))
        return fail_memory(err);
    take_fd(&layer);
    return 0;
}

int image_layers_hold(LayerLocks *locks, const Plan *plan, Error *err)
{
    for (size_t i = 0; plan->image && i < plan->image->layer_count; i++)
        if (hold_layer(locks, plan, plan->image->layers[i], err) < 0)
            return -1;
    return 0;
}

void image_layers_release(LayerLocks *locks)
{
    vec_each (layer, locks)
        close(*layer);
    vec_free(locks);
}
