#include "policy/beside.h"

#include "base/path.h"
#include "policy/compile.h"

bool beside_is_cache(const char *name)
{
    static const char *const caches[] = {
        "Library", "R",     "go",  "node_modules",        "perl5",
        "snap",    "texmf", "tmp", "tensorflow_datasets", "seaborn-data",
    };
    /* Such as nltk_data and scikit_learn_data. */
    return *name == '.' || ends_with(name, "_data") || is_one_of(name, caches, COUNT(caches));
}

static bool is_private_folder(const View *view, const Mount *rule)
{
    return rule->origin == FROM_DEFAULT &&
           (rule->kind == MOUNT_TMPFS || rule->flags & MOUNT_OURS) &&
           (same(rule->target, system_tmp) || same(rule->target, view->home));
}

/* The deepest rule above a place, if that is the private home or /tmp. */
static const Mount *private_holder(const View *view, const char *place)
{
    const Mount *holder = NULL;
    vec_each (rule, &view->rules) {
        if (same(rule->target, place) || !path_within(place, rule->target))
            continue;
        if (!holder || strlen(rule->target) > strlen(holder->target) ||
            (same(rule->target, holder->target) && rule->origin > holder->origin))
            holder = rule;
    }
    return holder && is_private_folder(view, holder) ? holder : NULL;
}

/*
 * The outermost folder above a place that no program would want for a cache; or NULL. In /tmp that
 * is only the nearest, since names such as pytest-of-USER are the same inside.
 */
static const char *folder_to_seal(View *view, const char *top, const char *place)
{
    const char *parent = path_parent(view->arena, place);
    if (same(top, system_tmp))
        return same(parent, top) ? NULL : parent;
    const char *end = place + strlen(top);
    for (int depth = 1; (end = strchr(end + 1, '/')); depth++) {
        const char *folder = arena_slice(view->arena, place, (size_t)(end - place));
        if (!(depth == 1 && beside_is_cache(path_name(folder))) && !view_is_too_broad(view, folder))
            return folder;
    }
    return NULL;
}

static void seal_way(View *view, const char *place)
{
    const Mount *holder = private_holder(view, place);
    const char *folder = holder ? folder_to_seal(view, holder->target, place) : NULL;
    if (folder)
        system_add_default(view,
                           (Mount){.kind = MOUNT_HIDE, .flags = MOUNT_IS_FOLDER, .target = folder},
                           "it only leads to a folder that is shown");
}

/* A rule for ~/.cache/tool/models must leave the tool the rest of its cache. */
static bool is_in_users_folder(const View *view, const Mount *rule)
{
    if (!mount_has_source(rule) || !path_within(rule->target, view->home))
        return false;
    const char *below = path_below(rule->target, view->home);
    return !beside_is_cache(arena_slice(view->arena, below, strcspn(below, "/")));
}

/* A server's sandboxes start in no folder of the user's, so their homes are mistaken for none. */
static bool starts_from_users_folder(const View *view)
{
    vec_each (rule, &view->rules)
        if (same(rule->target, NO_WORKDIR))
            return true;
    return view->workdir;
}

void beside_guard(View *view)
{
    enum {
        MAX_SEALED = 64 /* each looks at every rule */
    };
    if (!starts_from_users_folder(view))
        return;
    const char *workdir = view->workdir_at;
    const char *parent = workdir ? path_parent(view->arena, workdir) : "";
    if (workdir)
        seal_way(view, workdir);
    for (size_t at = 0, count = view->rules.count, tried = 0; at < count && tried < MAX_SEALED;
         at++) {
        const Mount *rule = &view->rules.items[at];
        if ((rule->origin == FROM_USER || rule->origin == FROM_GIT) &&
            is_in_users_folder(view, rule)) {
            seal_way(view, rule->target);
            tried++;
        }
    }
    vec_each (rule, &view->rules)
        if (is_private_folder(view, rule) &&
            (same(rule->target, view->home) || same(rule->target, parent)))
            rule->flags |= MOUNT_LISTED;
}
