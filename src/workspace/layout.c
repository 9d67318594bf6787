#include "workspace/layout.h"

#include <fcntl.h>

#include "base/path.h"
#include "base/tree.h"
#include "policy/image/record.h"
#include "policy/resolve.h"

static const char *const cache_variables[] = {
    "XDG_CACHE_HOME=" LAYOUT_CACHE,
    "PIP_CACHE_DIR=" LAYOUT_CACHE "/pip",
    "UV_CACHE_DIR=" LAYOUT_CACHE "/uv",
    "npm_config_cache=" LAYOUT_CACHE "/npm",
    "YARN_CACHE_FOLDER=" LAYOUT_CACHE "/yarn",
    "GOCACHE=" LAYOUT_CACHE "/go-build",
};

static const char *real_path(Arena *arena, const char *path)
{
    Resolved found;
    resolve_path(arena, path, &found);
    return found.real;
}

static bool overlap(const char *a, const char *b)
{
    return path_within(a, b) || path_within(b, a);
}

static int check_cache(const char *path, const char *workdir, Error *err)
{
    AUTO_ARENA Arena arena = {0};
    const char *real = real_path(&arena, path);
    struct stat info;
    if (lstat(path_clean(&arena, path), &info) == 0 && S_ISLNK(info.st_mode)) {
        fail(err, "policy", "--cache-dir %s is a symlink", path);
        return with_fix(err, "name the folder itself: --cache-dir %s", real);
    }
    if (workdir && overlap(real, real_path(&arena, workdir)))
        fail(err, "policy", "--cache-dir %s overlaps the workdir %s", path, workdir);
    else if (path_within(real_path(&arena, "/tmp"), real))
        fail(err, "policy", "--cache-dir %s is all of /tmp, which other programs use", path);
    else
        return 0;
    return with_fix(err, "choose a folder of its own");
}

/* `rm` and `reset` delete what is in the state folder, and must never delete the user's own. */
static int check_outside_state(const Store *store, const Policy *policy, OptionId id, Error *err)
{
    AUTO_ARENA Arena arena = {0};
    const char *path = policy_text(policy, id);
    if (!path || !path_within(real_path(&arena, path), store->state))
        return 0;
    fail(err, "policy", "%s %s lies in hutch's state folder", option_flag(id).text, path);
    return with_fix(err, "choose a folder outside %s", store->state);
}

static int check_named_folders(const Store *store, const Policy *policy, Error *err)
{
    const char *cache = policy_text(policy, OPT_CACHE_DIR);
    if (check_outside_state(store, policy, OPT_WORKDIR, err) < 0 ||
        check_outside_state(store, policy, OPT_CACHE_DIR, err) < 0)
        return -1;
    return cache ? check_cache(cache, policy_text(policy, OPT_WORKDIR), err) : 0;
}

int layout_make_named_folders(const Store *store, const Policy *policy, Error *err)
{
    if (check_named_folders(store, policy, err) < 0)
        return -1;
    const OptionId named[] = {OPT_WORKDIR, OPT_CACHE_DIR};
    for (size_t i = 0; i < COUNT(named); i++) {
        const char *path = policy_text(policy, named[i]);
        if (path && tree_make(AT_FDCWD, path, 0700) < 0)
            return fail_errno_as(err, "policy", "make the folder for %s %s",
                                 option_flag(named[i]).text, path);
    }
    return 0;
}

static void add_folder(PlanInputs *inputs, const char *source, const char *target, unsigned flags,
                       const char *reason)
{
    vec_push(inputs->extra, (Mount){.kind = MOUNT_WRITE,
                                    .flags = MOUNT_IS_FOLDER | MOUNT_AS_OWNER | flags,
                                    .target = target,
                                    .source = source,
                                    .origin = FROM_DEFAULT,
                                    .reason = reason});
}

static int add_cache(const Store *store, PlanInputs *inputs, Error *err)
{
    const char *shared = policy_text(inputs->policy, OPT_CACHE_DIR);
    const char *cache = shared ? real_path(inputs->arena, shared)
                               : store_make_folder(store, STORE_CACHE, inputs->arena, err);
    if (!cache)
        return -1;
    add_folder(inputs, cache, LAYOUT_CACHE, shared ? 0 : MOUNT_OURS, "the package cache");
    for (size_t i = 0; i < COUNT(cache_variables); i++)
        vec_push(inputs->variables, cache_variables[i]);
    return 0;
}

static void add_npm(PlanInputs *inputs)
{
    vec_push(inputs->variables, "PATH=" LAYOUT_NPM "/bin");
    /* Unlike NODE_PATH, this is found by `import` as well as by `require`. */
    vec_push(inputs->extra, (Mount){.kind = MOUNT_LINK,
                                    .target = "/node_modules",
                                    .source = LAYOUT_NPM "/lib/node_modules",
                                    .origin = FROM_DEFAULT,
                                    .reason = "installed packages"});
}

static int add_packages(const Store *store, PlanInputs *inputs, Error *err)
{
    const char *packages = store_make_folder(store, STORE_PACKAGES, inputs->arena, err);
    if (!packages)
        return -1;
    add_folder(inputs, packages, LAYOUT_PACKAGES, MOUNT_OURS, "installed packages");

    Strings *variables = inputs->variables;
    if (policy_has(inputs->policy, OPT_PIP)) {
        add_npm(inputs);
        vec_push(variables, "PATH=" LAYOUT_PYTHON "/bin");
        vec_push(variables, "VIRTUAL_ENV=" LAYOUT_PYTHON);
    } else {
        /* The system's packages are read-only here, so pip installs into the private home. */
        const char *home = getenv("HOME");
        if (home && home[0] == '/')
            vec_push(variables, arena_printf(inputs->arena, "PATH=%s/.local/bin", home));
        add_npm(inputs);
        vec_push(variables, "PIP_BREAK_SYSTEM_PACKAGES=1");
    }
    /* Where these would install is the host's and read-only, or not on PATH. */
    vec_push(variables, "CARGO_INSTALL_ROOT=" LAYOUT_PACKAGES);
    vec_push(variables, "GOBIN=" LAYOUT_PACKAGES "/bin");
    vec_push(variables, "PATH=" LAYOUT_PACKAGES "/bin");
    vec_push(variables, "npm_config_prefix=" LAYOUT_NPM);
    return 0;
}

/* A later pull of the same name must not change what lies under the workspace's layers. */
static int pin_image(const Store *store, const char *name, Error *err)
{
    if (faccessat(store->folder, IMAGE_PINNED, F_OK, 0) == 0)
        return 0;
    AUTO_JSON json_t *record = image_find(store->state, name, err);
    if (!record)
        return -1;
    AUTO_BUF Buf text = {0};
    json_add(&text, record, false);
    return store_write_file(store, IMAGE_PINNED, &text, err);
}

/* The root keeps the home, the caches and the packages, so that snapshots cover them. */
static int add_for_image(const Store *store, PlanInputs *inputs, PlanContext *context, Error *err)
{
    const Policy *policy = inputs->policy;
    context->pinned_image = path_join(inputs->arena, store->path, IMAGE_PINNED);
    if (policy_has(policy, OPT_CACHE_DIR) && add_cache(store, inputs, err) < 0)
        return -1;
    return pin_image(store, policy_text(policy, OPT_IMAGE), err);
}

static int add_own_folders(const Store *store, PlanInputs *inputs, PlanContext *context, Error *err)
{
    Arena *arena = inputs->arena;
    if (add_cache(store, inputs, err) < 0 || add_packages(store, inputs, err) < 0)
        return -1;
    if (!policy_has(inputs->policy, OPT_WORKDIR) &&
        !(context->workdir = store_make_folder(store, STORE_WORK, arena, err)))
        return -1;
    return (context->home = store_make_folder(store, STORE_HOME, arena, err)) ? 0 : -1;
}

int layout_add(const Store *store, PlanInputs *inputs, PlanContext *context, Error *err)
{
    Arena *arena = inputs->arena;
    bool has_image = policy_has(inputs->policy, OPT_IMAGE);
    if (check_named_folders(store, inputs->policy, err) < 0 ||
        (has_image ? add_for_image : add_own_folders)(store, inputs, context, err) < 0)
        return -1;
    context->extra = inputs->extra;
    context->variables = inputs->variables;
    bool failed = arena->failed || inputs->extra->failed || inputs->variables->failed;
    return failed ? fail_memory(err) : 0;
}

Plan *layout_compile(const Store *store, PlanInputs *inputs, PlanContext context, Error *err)
{
    return layout_add(store, inputs, &context, err) < 0
               ? NULL
               : plan_compile(inputs->policy, &context, err);
}
