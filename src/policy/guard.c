#include "policy/guard.h"

#include "base/path.h"
#include "policy/compile.h"
#include "policy/look.h"

/* The guards as sorted entries, so that the deepest one above a path can be looked up. */
typedef struct {
    Mounts hidden;
    Mounts fixed;
} Index;

static void index_free(Index *index)
{
    vec_free(&index->hidden);
    vec_free(&index->fixed);
}

static void index_guards(const View *view, Index *index)
{
    vec_each (guard, &view->guards)
        if (guard->kind != MOUNT_PIN && guard->kind != MOUNT_WRITE &&
            guard->origin != FROM_DEFAULT && !(guard->flags & MOUNT_ABSENT))
            vec_push(guard->kind == MOUNT_READ ? &index->fixed : &index->hidden,
                     (Mount){.kind = guard->kind,
                             .target = guard->path,
                             .origin = guard->origin,
                             .reason = guard->reason});
    mounts_sort(&index->hidden);
    mounts_sort(&index->fixed);
}

static int check_steered(View *view, const Index *index, const Mount *rule, Error *err)
{
    const Mount *guard = mounts_holder_of_path(&index->hidden, rule->source);
    if ((!guard || !view_is_writable(view, guard->target)) && rule->kind != MOUNT_READ)
        guard = mounts_holder_of_path(&index->fixed, rule->source);
    if (!guard || !view_is_writable(view, guard->target))
        return 0;
    fail(err, "policy",
         "%s leads through a link that a sandbox could have made to %s, which is "
         "protected (%s)",
         rule->reason, view_quote(view, rule->source), guard->reason);
    return with_fix(err, "if that is the place you mean, name it without the link");
}

/* A command could chmod a folder to 000 so that no guard finds its target, and undo that later. */
static int check_barred(View *view, const Guard *guard, Error *err)
{
    struct stat info = {0};
    const char *folder = guard->path;
    while (lstat(folder, &info) < 0 && !same(folder, "/"))
        folder = path_parent(view->arena, folder);
    if (info.st_uid != geteuid() || !view_is_writable(view, folder))
        return 0;
    fail(err, "policy", "cannot protect %s (%s): the folder %s may not be entered",
         view_quote(view, guard->path), guard->reason, view_quote(view, folder));
    return with_fix(err, "chmod u+x %s", view_quote(view, folder));
}

/* Git's folders follow the workdir: --read on a folder around it takes nothing away. */
static bool is_made_read_only(const View *view, const Index *index, const char *host)
{
    if (view->workdir && mounts_find(&index->fixed, view->workdir, strlen(view->workdir)))
        return true;
    const Mount *fixed = mounts_holder_of_path(&index->fixed, host);
    return fixed && !(view->workdir && path_within(view->workdir, fixed->target));
}

/* Returns whether the rule stays. */
static bool limit_rule(const View *view, const Index *index, Mount *rule)
{
    if (rule->origin >= FROM_WORKDIR || rule->flags & MOUNT_OURS)
        return true;
    /* A generated file may be a copy of the host's, unless it comes from --add-file. */
    bool may_be_copy = rule->kind == MOUNT_FILE && rule->origin < FROM_GIT;
    const char *host = mount_has_source(rule) ? rule->source : may_be_copy ? rule->target : NULL;
    const Mount *hidden = host ? mounts_holder_of_path(&index->hidden, host) : NULL;
    if (hidden &&
        (hidden->kind == MOUNT_HIDE && (rule->kind != MOUNT_FILE || hidden->origin == FROM_USER)))
        return false;

    if (host && mount_is_writable(rule) && is_made_read_only(view, index, host))
        rule->kind = MOUNT_READ;
    return true;
}

int guards_limit_rules(View *view, Error *err)
{
    CLEANUP(index_free) Index index = {0};
    index_guards(view, &index);
    if (index.hidden.failed || index.fixed.failed)
        return fail_memory(err);
    vec_each (guard, &view->guards)
        if (guard->barred && check_barred(view, guard, err) < 0)
            return -1;
    vec_each (rule, &view->steered)
        if (check_steered(view, &index, rule, err) < 0)
            return -1;

    size_t kept = 0;
    vec_each (rule, &view->rules)
        if (limit_rule(view, &index, rule))
            view->rules.items[kept++] = *rule;
    view->rules.count = kept;
    return 0;
}

static bool guard_applies(const View *view, const Guard *guard, const Mount *bind)
{
    bool is_named = bind->origin == FROM_USER ||
                    (bind->origin == FROM_WORKDIR && policy_has(view->policy, OPT_WORKDIR));
    if (same(guard->path, bind->source) && (is_named || guard->kind == MOUNT_PIN))
        return false;
    /* Nothing that is written to an overlay reaches the host unasked. */
    if (guard->kind == MOUNT_READ && bind->kind == MOUNT_OVERLAY)
        return guard->origin == FROM_USER;
    if (guard->kind == MOUNT_READ || guard->kind == MOUNT_PIN || guard->kind == MOUNT_WRITE)
        return bind->kind == MOUNT_WRITE;
    return true;
}

static void project(View *view, const Guard *guard, const Mount *bind, const Mounts *arranged,
                    Mounts *out)
{
    if (!guard_applies(view, guard, bind))
        return;
    const char *target = path_move(view->arena, guard->path, bind->source, bind->target);
    if (mounts_holder_of_path(arranged, target) != bind)
        return;
    /* A guard on the whole of a bind takes its place, and so depends on nothing above it. */
    unsigned flags = guard->flags | (same(target, bind->target) ? 0 : MOUNT_GUARD);
    if (bind->kind != MOUNT_WRITE)
        flags &= ~(unsigned)(MOUNT_HELD | MOUNT_GIT_CONFIG);
    if (guard->kind == MOUNT_READ || guard->kind == MOUNT_WRITE)
        flags |= bind->flags & MOUNT_AS_OWNER;
    vec_push(out, (Mount){.kind = guard->kind,
                          .flags = flags,
                          .target = target,
                          .source = guard->kind == MOUNT_FILE ? guard->content : guard->path,
                          .size = flags & MOUNT_HELD ? view_tmpfs(view, target, 0, 0).size : 0,
                          .mode = guard->kind == MOUNT_FILE ? 0444 : 0,
                          .origin = guard->origin,
                          .reason = guard->reason});
}

/* Git's configurations are links to copies, which need a place in view. */
static void add_place_for_configs(View *view, const Mounts *arranged, Mounts *out)
{
    const Mount *holder = mounts_holder_of_path(arranged, HELD_CONFIGS);
    bool is_needed = false;
    vec_each (mount, out)
        is_needed |= (mount->flags & MOUNT_GIT_CONFIG) != 0;
    if (!is_needed || (holder && mount_has_source(holder)))
        return;
    Mount place = view_tmpfs(view, HELD_CONFIGS, 0755, FROM_DEFAULT);
    place.flags |= MOUNT_HELD;
    place.reason = "the private copies of git's configuration";
    vec_push(out, place);
}

int guards_project(View *view, const Mounts *arranged, Mounts *out, Error *err)
{
    /* The binds, with the two paths changing places so that they can be found by source. */
    AUTO_VEC Mounts by_source = {0};
    vec_each (bind, arranged)
        if (mount_has_source(bind) && !(bind->flags & MOUNT_OURS))
            vec_push(&by_source, (Mount){.target = bind->source, .source = bind->target});
    mounts_sort(&by_source);
    const Mount *end = by_source.items + by_source.count;

    size_t tries = 0;
    vec_each (guard, &view->guards) {
        const char *path = guard->path;
        for (size_t length = strlen(path); length > 0; length = parent_length(path, length)) {
            const Mount *first = mounts_find(&by_source, path, length);
            for (const Mount *at = first; at && at < end && same(at->target, first->target); at++) {
                project(view, guard, mounts_holder_of_path(arranged, at->source), arranged, out);
                if (++tries > (size_t)PLAN_MAX_MOUNTS * 10)
                    return fail(err, "policy", "too many rules show the same protected paths");
            }
        }
    }
    add_place_for_configs(view, arranged, out);
    return by_source.failed ? fail_memory(err) : 0;
}

/* Whether a host path lies in the workdir or its git folder, and those are copy-on-write. */
static bool is_on_overlay(const View *view, const Plan *plan, const char *path)
{
    if (!policy_flag(view->policy, OPT_COW))
        return false;
    vec_each (mount, &plan->mounts)
        if (mount->kind == MOUNT_OVERLAY &&
            (mount->origin == FROM_WORKDIR || mount->origin == FROM_GIT) &&
            path_within(path, mount->source) && !same(path, mount->source))
            return true;
    return false;
}

void guards_watch(View *view, Plan *plan)
{
    vec_each (rule, &view->rules)
        if (rule->origin == FROM_USER && rule->kind == MOUNT_WRITE)
            vec_push(&plan->written, rule->source);
    vec_each (guard, &view->guards) {
        bool is_new_secret = guard->kind == MOUNT_HIDE && guard->flags & MOUNT_ABSENT &&
                             guard->origin != FROM_DEFAULT && view_is_writable(view, guard->path);
        bool is_pinned_link = guard->kind == MOUNT_PIN && !(guard->flags & MOUNT_IS_FOLDER);
        bool is_protection =
            guard->origin == FROM_GUARD && guard->kind != MOUNT_PIN && guard->kind != MOUNT_WRITE;
        if (!is_on_overlay(view, plan, guard->path)) {
            if (is_new_secret)
                vec_push(&plan->watched, guard->path);
        } else if (is_new_secret || is_pinned_link || is_protection) {
            vec_push(&plan->held, guard->path);
        }
    }
}
