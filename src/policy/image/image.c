#include "policy/image/image.h"

#include <fcntl.h>

#include "base/path.h"
#include "policy/network/trust.h"
#include "policy/variable.h"

#define DEFAULT_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
#define APT_SETTINGS "etc/apt/apt.conf.d"

/* The first option that makes a folder of the host's writable, or OPT_COUNT. */
static OptionId option_against_subids(const Policy *policy)
{
    static const OptionId writers[] = {OPT_WORKDIR, OPT_WRITE,     OPT_MOUNT_RW,
                                       OPT_OVERLAY, OPT_CACHE_DIR, OPT_KEEP_HOME};
    for (size_t i = 0; i < COUNT(writers); i++)
        if (policy_has(policy, writers[i]))
            return writers[i];
    return policy_flag(policy, OPT_COW) ? OPT_COW : OPT_COUNT;
}

bool image_has_subids(const Policy *policy, Subids *ids)
{
    *ids = (Subids){0};
    return policy_has(policy, OPT_IMAGE) && option_against_subids(policy) == OPT_COUNT &&
           subids_find(ids);
}

int image_check_same_ids(const Policy *before, const Policy *after, Error *err)
{
    Subids ids;
    OptionId writer = option_against_subids(after);
    if (writer == OPT_COUNT || !image_has_subids(before, &ids))
        return 0;
    fail(err, "policy",
         "%s cannot be added: the sandbox has many users, whose files you could not remove",
         option_flag(writer).text);
    return with_fix(err, "copy files with `hutch cp`, or give %s from the start",
                    option_flag(writer).text);
}

const char *image_owned_name(Arena *arena, Subids ids)
{
    return arena_printf(arena, IMAGE_LAYER_OWNED "%u-%u", ids.uid, ids.gid);
}

const char *image_variable(const Image *image, const char *name)
{
    return variable_find(image->env, name) ?: same(name, "PATH") ? DEFAULT_PATH : NULL;
}

static int check_options(const Policy *policy, Error *err)
{
    if (!policy_has(policy, OPT_IMAGE) && policy_has(policy, OPT_USER)) {
        fail(err, "policy", "--user needs an image: without one, commands run as you");
        return with_fix(err, "add --image, or leave --user out");
    }
    if (policy_has(policy, OPT_IMAGE) && policy_has(policy, OPT_PYTHON)) {
        fail(err, "policy", "--python names an interpreter of the host, which an image lacks");
        return with_fix(err, "put the image's own first on PATH, with --env");
    }
    return 0;
}

int image_choose(View *view, const PlanContext *context, Plan *plan, Error *err)
{
    const char *name = policy_text(view->policy, OPT_IMAGE);
    if (check_options(view->policy, err) < 0)
        return -1;
    if (!name)
        return 0;
    const char *state = state_folder(view->arena, view->environment);
    AUTO_JSON json_t *record = context->pinned_image
                                   ? image_load(AT_FDCWD, context->pinned_image, err)
                                   : image_find(state, name, err);
    Image *image = record ? check_memory(arena_alloc(view->arena, sizeof *image), err) : NULL;
    if (!image || image_read(record, view->arena, image, err) < 0)
        return -1;
    view->image = plan->image = image;
    plan->user = policy_text(view->policy, OPT_USER) ?: image->user;
    plan->subids = context->subids;
    return 0;
}

static const char *layer_path(View *view, size_t index, const char *name)
{
    return arena_printf(view->arena, "%s/" IMAGE_LAYERS "/%s/%s", view->state,
                        view->image->layers[index], name);
}

/* See MOUNT_IMAGE. */
static const char *list_layers(View *view, const Plan *plan)
{
    const Image *image = view->image;
    AUTO_BUF Buf list = {0};
    buf_printf(&list, "%s/" IMAGE_LAYERS LAYER_SEPARATOR ".%s", view->state, image->workdir);
    /* A slash at the end would run into the separator. */
    buf_resize(&list, list.size - same(image->workdir, "/"));
    for (size_t i = image->layer_count; i-- > 0;) {
        if (plan->subids.uid && access(layer_path(view, i, IMAGE_LAYER_OWNERS), F_OK) == 0)
            buf_printf(&list, LAYER_SEPARATOR "%s/%s", image->layers[i],
                       image_owned_name(view->arena, plan->subids));
        buf_printf(&list, LAYER_SEPARATOR "%s/" IMAGE_LAYER_ROOT, image->layers[i]);
    }
    view->arena->failed |= list.failed;
    return arena_copy(view->arena, buf_text(&list));
}

static bool has_file(const View *view, const char *target)
{
    vec_each (rule, &view->rules)
        if (rule->kind == MOUNT_FILE && same(rule->target, target))
            return true;
    return false;
}

/* apt would change to the user _apt for downloads, and stops if that has had no effect. */
static void add_apt_settings(View *view)
{
    bool has_apt = false;
    for (size_t i = 0; i < view->image->layer_count && !has_apt; i++)
        has_apt = access(layer_path(view, i, IMAGE_LAYER_ROOT "/" APT_SETTINGS), F_OK) == 0;
    if (!has_apt)
        return;
    const char *text = "APT::Sandbox::User \"root\";\n";
    if (has_file(view, TRUST_BUNDLE))
        text = arena_printf(view->arena, "%sAcquire::https::CaInfo \"" TRUST_BUNDLE "\";\n", text);
    view_add_file(view, "/" APT_SETTINGS "/00hutch", text, "lets apt work without other users");
}

static int check_root_is_free(View *view, Error *err)
{
    vec_each (rule, &view->rules) {
        if (!same(rule->target, "/"))
            continue;
        fail(err, "policy", "two rules contradict each other at /: --image and %s", rule->reason);
        return with_fix(err, "show the host's folder at another place, with --mount");
    }
    return 0;
}

/* hutch's files would lie in a folder above the image, and that would hide such a link. */
static int check_etc(View *view, Error *err)
{
    for (size_t i = view->image->layer_count; i-- > 0;) {
        struct stat info;
        if (lstat(layer_path(view, i, IMAGE_LAYER_ROOT "/etc"), &info) < 0)
            continue;
        if (!S_ISLNK(info.st_mode))
            return 0;
        fail(err, "mount", "/etc in the image is a symbolic link");
        return with_fix(err, "build the image with a folder there");
    }
    return 0;
}

int image_add(View *view, const Plan *plan, Error *err)
{
    if (check_root_is_free(view, err) < 0 || check_etc(view, err) < 0)
        return -1;
    Mount root = view_tmpfs(view, "/", 0755, FROM_DEFAULT);
    root.kind = MOUNT_IMAGE;
    root.source = list_layers(view, plan);
    system_add_default(view, root, arena_printf(view->arena, "the image %s", view->image->name));
    system_add_kernel(view);
    system_add_default(
        view, (Mount){.kind = MOUNT_HIDE, .flags = MOUNT_IS_FOLDER, .target = "/run/hutch"},
        "hutch's own files");
    etc_add_generated(view);
    if (!has_file(view, "/etc/resolv.conf"))
        view_add_file(view, "/etc/resolv.conf", "nameserver 127.0.0.1\n", "generated");
    add_apt_settings(view);
    if (policy_flag(view->policy, OPT_GPU))
        view_warn(view, "--gpu passes the devices, and an image sees none of the host's driver "
                        "libraries; show libcuda.so.1 and the like with --mount");
    return 0;
}
