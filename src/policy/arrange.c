/*
 * From overlapping rules to the list that the init carries out.
 *
 * It takes two passes over the entries in path order, each with a stack of the entries above the
 * current one. The first decides which rule holds each place. The guards are then projected through
 * the result, and the second pass drops what changes nothing, and adds the pins.
 */
#include "base/path.h"
#include "policy/compile.h"
#include "policy/guard.h"
#include "policy/look.h"

typedef struct {
    Mount mount;
    int strength; /* against other entries at its place */
    size_t order; /* in which it was added; sorting does not keep that */
} Ranked;

typedef struct {
    View *view;
    Mounts out;
    VEC(size_t) above; /* the entries of `out` that hold the current place, outermost first */
    Mounts links;      /* that a host folder supplies, unless a guard comes to cover them */
    const char *last;  /* the place of the latest entry that really is mounted */
} Pass;

static void pass_free(Pass *pass)
{
    vec_free(&pass->out);
    vec_free(&pass->above);
    vec_free(&pass->links);
}

static bool is_implicit(const Mount *rule)
{
    return rule->origin < FROM_WORKDIR || rule->origin == FROM_GUARD;
}

/* A projected guard has already yielded wherever it should. */
static int strength(const Mount *mount, bool projected)
{
    static const int guards[MOUNT_KINDS] = {
        [MOUNT_PIN] = 1, [MOUNT_READ] = 2, [MOUNT_FILE] = 3, [MOUNT_HIDE] = 4};
    if (projected)
        return 100 + 2 * guards[mount->kind] + !(mount->flags & MOUNT_HELD);
    return 4 * (int)mount->origin + 2 * (mount->kind != MOUNT_LINK) +
           (mount->origin == FROM_GIT && mount_is_writable(mount));
}

/* By place, and there the winner first. */
static int compare_ranked(const void *left, const void *right)
{
    const Ranked *a = left;
    const Ranked *b = right;
    return path_compare(a->mount.target, b->mount.target) ?:
           b->strength - a->strength ?: (a->order < b->order ? 1 : -1);
}

static bool same_or_both_null(const char *a, const char *b)
{
    return a && b ? same(a, b) : a == b;
}

static bool contradict(const Mount *winner, const Mount *loser)
{
    if (winner->origin != FROM_USER)
        return false;
    if (loser->origin == FROM_WORKDIR)
        return loser->kind == MOUNT_OVERLAY;
    if (loser->origin != FROM_USER || (winner->kind == MOUNT_HIDE && loser->kind == MOUNT_HIDE))
        return false;
    return winner->kind != loser->kind || !same_or_both_null(winner->source, loser->source) ||
           !same_or_both_null(winner->layers, loser->layers) || winner->size != loser->size ||
           winner->mode != loser->mode;
}

/* Sorts, and leaves one entry for each place. The first `guards` entries are projected ones. */
static int choose_winners(View *view, Mounts *mounts, size_t guards, Error *err)
{
    AUTO_VEC VEC(Ranked) ranked = {0};
    vec_each (mount, mounts)
        vec_push(&ranked, (Ranked){*mount, strength(mount, ranked.count < guards), ranked.count});
    if (ranked.failed || mounts->failed)
        return fail_memory(err);
    vec_sort(&ranked, compare_ranked);

    mounts->count = 0;
    vec_each (next, &ranked) {
        const Mount *winner = mounts->count ? &mounts->items[mounts->count - 1] : NULL;
        if (!winner || !same(winner->target, next->mount.target)) {
            mounts->items[mounts->count++] = next->mount;
        } else if (guards == 0 && contradict(winner, &next->mount)) {
            fail(err, "policy", "two rules contradict each other at %s: %s and %s",
                 view_quote(view, winner->target), next->mount.reason, winner->reason);
            return with_fix(err, "remove one, or give one of them a deeper path");
        }
    }
    return 0;
}

/* The entry that holds a place, or NULL for the empty root. Places must come in order. */
static const Mount *enter(Pass *pass, const char *target)
{
    for (; pass->above.count > 0; pass->above.count--) {
        const Mount *holder = &pass->out.items[pass->above.items[pass->above.count - 1]];
        if (path_within(target, holder->target))
            return holder;
    }
    return NULL;
}

static void keep(Pass *pass, Mount mount)
{
    if (!vec_push(&pass->out, mount) || mount.flags & MOUNT_ABSENT)
        return;
    pass->last = mount.target;
    if (mount.kind != MOUNT_PIN)
        vec_push(&pass->above, pass->out.count - 1);
}

static bool is_hosts(const Mount *holder)
{
    return holder && (holder->kind == MOUNT_PROC ||
                      (mount_has_source(holder) && !(holder->flags & MOUNT_OURS)));
}

/* What a host folder has at a place within it. */
static const char *host_path(const Pass *pass, const Mount *holder, const char *target)
{
    return holder->kind == MOUNT_PROC || same(holder->target, holder->source)
               ? target
               : path_move(pass->view->arena, target, holder->target, holder->source);
}

static bool holder_shows_source(const Pass *pass, const Mount *holder, const Mount *mount)
{
    return holder && mount_has_source(holder) && mount->source &&
           (mount_has_source(mount) || mount->kind == MOUNT_HIDE) &&
           same(host_path(pass, holder, mount->target), mount->source);
}

/* Without the mapping, root's commands could not use what its owner can. */
static bool needs_own_mapping(const Mount *holder, const Mount *mount)
{
    if (!(mount->flags & MOUNT_AS_OWNER) || geteuid() != 0)
        return false;
    struct stat outer;
    struct stat inner;
    return !(holder->flags & MOUNT_AS_OWNER) ||
           (stat(holder->source, &outer) == 0 && stat(mount->source, &inner) == 0 &&
            outer.st_uid != inner.st_uid);
}

/* The nearest entry above that was asked for, as opposed to implied. */
static const Mount *nearest_explicit(const Pass *pass)
{
    for (size_t depth = pass->above.count; depth-- > 0;)
        if (!is_implicit(&pass->out.items[pass->above.items[depth]]))
            return &pass->out.items[pass->above.items[depth]];
    return NULL;
}

/* An implicit rule makes sure that something is there. It does not overrule the user. */
static bool is_unwanted(const Pass *pass, const Mount *holder, const Mount *rule)
{
    const Mount *asked = nearest_explicit(pass);
    if (asked && asked->kind == MOUNT_HIDE)
        return true;
    if (asked && asked->kind == MOUNT_TMPFS && mount_has_source(rule) &&
        !(rule->flags & MOUNT_OURS) && view_is_writable(pass->view, rule->source))
        return true;
    if (rule->origin == FROM_GUARD || !is_hosts(holder))
        return false;
    if (rule->kind == MOUNT_FILE)
        return mount_is_writable(holder);
    if (rule->kind == MOUNT_HIDE || !holder_shows_source(pass, holder, rule))
        return false;
    if (rule->kind == holder->kind && !((rule->flags | holder->flags) & MOUNT_CACHE))
        return !needs_own_mapping(holder, rule);
    return mount_is_writable(holder);
}

static int check_mount_point(Pass *pass, const Mount *holder, const Mount *rule, Error *err)
{
    View *view = pass->view;
    if (holder && !(holder->flags & MOUNT_IS_FOLDER)) {
        fail(err, "policy", "%s: %s is a %s, not a folder (%s)", rule->reason,
             view_quote(view, holder->target), holder->kind == MOUNT_LINK ? "link" : "file",
             holder->reason);
        return holder->kind == MOUNT_LINK ? with_fix(err, "name the place without the link") : -1;
    }
    if (!is_hosts(holder) || holder_shows_source(pass, holder, rule))
        return 0;

    Resolved path;
    const char *host = host_path(pass, holder, rule->target);
    bool is_folder = rule->flags & MOUNT_IS_FOLDER;
    resolve_path(view->arena, host, &path);
    if (path.link_count > 0) {
        fail(err, "policy", "%s: %s is a link, in a folder of the host (%s)", rule->reason,
             view_quote(view, path.links[0].path), holder->reason);
        return with_fix(err, "name the place without the link");
    }
    if (path.missing) {
        fail(err, "policy",
             "%s: there is no %s to mount on, and hutch makes nothing in a folder "
             "of the host (%s)",
             rule->reason, view_quote(view, host), holder->reason);
        return with_fix(err, "%s %s", is_folder ? "mkdir -p" : "touch", view_quote(view, host));
    }
    if (S_ISDIR(path.info.st_mode) != is_folder)
        return fail(err, "policy", "%s: a %s cannot be mounted on the %s %s", rule->reason,
                    is_folder ? "folder" : "file", is_folder ? "file" : "folder",
                    view_quote(view, host));
    return 0;
}

/*
 * Root's commands see a system folder as nobody does, so a private folder in it would cut them
 * off from the rules beneath. It gets an entry of its own. Returns whether one was added.
 */
static bool open_way(Pass *pass, const Mount *holder, const Mount *rule)
{
    if (!holder || holder->kind != MOUNT_READ || holder->flags & (MOUNT_AS_OWNER | MOUNT_OURS) ||
        rule->kind == MOUNT_HIDE || geteuid() != 0)
        return false;
    View *view = pass->view;
    const char *end = rule->target + strlen(holder->target);
    while (*end && (end = strchr(end + 1, '/'))) {
        const char *place = arena_slice(view->arena, rule->target, (size_t)(end - rule->target));
        Resolved folder = {.real = host_path(pass, holder, place)};
        if (lstat(folder.real, &folder.info) < 0 || !S_ISDIR(folder.info.st_mode))
            return false;
        if (folder.info.st_mode & S_IXOTH)
            continue;
        MountKind kind = view_is_system(view, folder.real) ? MOUNT_HIDE : MOUNT_READ;
        Mount way = view_bind(view, &folder, kind, FROM_GIT, place);
        way.reason = kind == MOUNT_READ ? holder->reason : "only root may enter this";
        keep(pass, way);
        return true;
    }
    return false;
}

static int place_rule(Pass *pass, Mount rule, Error *err)
{
    const Mount *holder = enter(pass, rule.target);
    if (is_implicit(&rule) && is_unwanted(pass, holder, &rule))
        return 0;
    if (open_way(pass, holder, &rule))
        holder = enter(pass, rule.target);
    if (rule.kind == MOUNT_LINK && is_hosts(holder)) {
        if (rule.origin == FROM_USER)
            vec_push(&pass->links, rule);
        return 0;
    }
    /* A path that the host lacks may still be there, and then it has to be covered. */
    if (rule.flags & MOUNT_ABSENT && !holder_shows_source(pass, holder, &rule)) {
        if (!holder || holder->flags & MOUNT_IS_FOLDER) {
            rule.flags = MOUNT_IS_FOLDER;
            if (!is_hosts(holder))
                keep(pass, rule);
        }
        return 0;
    }
    Error ignored;
    bool may_fail = is_implicit(&rule) || rule.kind == MOUNT_HIDE;
    if (check_mount_point(pass, holder, &rule, may_fail ? &ignored : err) < 0)
        return may_fail ? 0 : -1;
    keep(pass, rule);
    return 0;
}

static bool is_redundant(const Pass *pass, const Mount *holder, const Mount *mount)
{
    if (mount->kind == MOUNT_PIN)
        return !holder || holder->kind != MOUNT_WRITE;
    /* Below another guard, a guard could only show again what that one took away. */
    if (mount->flags & MOUNT_GUARD && !(holder && mount_has_source(holder)))
        return true;
    if (mount->kind == MOUNT_HIDE)
        return (!holder || holder->kind == MOUNT_HIDE) &&
               !same_or_both_null(mount->target, pass->view->workdir_at);
    if (mount->kind == MOUNT_LINK)
        return is_hosts(holder);
    /* What a rule makes read-only stays so in a held folder. */
    if (holder && holder->flags & MOUNT_HELD && !(mount->flags & (MOUNT_HELD | MOUNT_ABSENT)))
        return false;
    /* A read-only folder shows its sockets, but gives no right to use them. */
    if (mount->kind == MOUNT_READ && mount->flags & MOUNT_IS_SOCKET)
        return false;
    if (mount->flags & MOUNT_CACHE || (holder && holder->flags & MOUNT_CACHE))
        return false;
    return mount_shows_host(mount) && holder_shows_source(pass, holder, mount) &&
           holder->kind == mount->kind && !needs_own_mapping(holder, mount);
}

/* Renaming a folder above an entry would leave the next run's rule pointing at nothing. */
static void pin_way(Pass *pass, const Mount *holder, const Mount *mount)
{
    const char *last = pass->last;
    const char *end = mount->target + strlen(holder->target);
    unsigned flags = MOUNT_IS_FOLDER | (is_hosts(holder) ? MOUNT_ON_HOST : 0) |
                     (mount->flags & MOUNT_MAY_VANISH);
    while (*end && (end = strchr(end + 1, '/'))) {
        const char *place =
            arena_slice(pass->view->arena, mount->target, (size_t)(end - mount->target));
        if (!path_within(last, place))
            keep(pass, (Mount){.kind = MOUNT_PIN,
                               .flags = flags,
                               .target = place,
                               .origin = mount->origin,
                               .reason = mount->reason});
    }
}

/* Whether the monitor may have to find this entry, or one beneath it, by its path. */
static bool is_guarded(const Mount *entry, const Mount *end)
{
    for (const Mount *at = entry; at < end && path_within(at->target, entry->target); at++)
        if (at->flags & MOUNT_GUARD || (at->kind == MOUNT_WRITE && !(at->flags & MOUNT_OURS)) ||
            (at->kind == MOUNT_HIDE && at->source && !(at->flags & MOUNT_ABSENT)))
            return true;
    return false;
}

/*
 * In a private folder too. A command could otherwise move a host's folder away from its path, and a
 * guard that the host then dropped would not be put back.
 */
static bool needs_pinned_way(const Mount *holder, const Mount *entry, const Mount *end)
{
    if (!holder || entry->flags & MOUNT_ABSENT)
        return false;
    if (is_hosts(holder))
        return holder->kind == MOUNT_WRITE;
    return mount_is_writable(holder) && is_guarded(entry, end);
}

static void settle_entry(Pass *pass, const Mount *entry, const Mount *end)
{
    Mount mount = *entry;
    const Mount *holder = enter(pass, mount.target);
    if (is_redundant(pass, holder, &mount))
        return;
    bool takes_away = mount.kind == MOUNT_HIDE ||
                      (mount.kind == MOUNT_FILE && mount.flags & MOUNT_GUARD) ||
                      (mount.kind == MOUNT_READ && holder_shows_source(pass, holder, &mount) &&
                       (mount_is_writable(holder) || holder->flags & MOUNT_HELD));
    mount.flags &= ~(unsigned)(MOUNT_ON_HOST | MOUNT_GUARD);
    if (is_hosts(holder) || mount.kind == MOUNT_PIN || holder_shows_source(pass, holder, &mount))
        mount.flags |= MOUNT_ON_HOST | (takes_away && holder->kind != MOUNT_PROC ? MOUNT_GUARD : 0);
    if (mount.kind == MOUNT_HIDE || mount.kind == MOUNT_PIN)
        mount.source = NULL;
    if (needs_pinned_way(holder, entry, end))
        pin_way(pass, holder, &mount);
    keep(pass, mount);
}

int arrange(View *view, Plan *plan, Error *err)
{
    if (guards_limit_rules(view, err) < 0 || choose_winners(view, &view->rules, 0, err) < 0)
        return -1;
    CLEANUP(pass_free) Pass first = {view, .last = "/"};
    vec_each (rule, &view->rules)
        if (place_rule(&first, *rule, err) < 0)
            return -1;
    mounts_sort(&first.out);

    AUTO_VEC Mounts all = {0};
    if (guards_project(view, &first.out, &all, err) < 0)
        return -1;
    size_t guards = all.count;
    vec_each (link, &first.links)
        vec_push(&all, *link);
    vec_each (mount, &first.out)
        vec_push(&all, *mount);
    if (choose_winners(view, &all, guards, err) < 0)
        return -1;

    CLEANUP(pass_free) Pass second = {view, .last = "/"};
    vec_each (mount, &all) {
        settle_entry(&second, mount, all.items + all.count);
        if (second.out.count > PLAN_MAX_MOUNTS)
            return fail(err, "policy", "the rules need more than %d mounts", PLAN_MAX_MOUNTS);
    }
    if (first.out.failed || first.above.failed || first.links.failed || second.out.failed ||
        second.above.failed)
        return fail_memory(err);
    mounts_sort(&second.out);
    plan->mounts = second.out;
    second.out = (Mounts){0};
    guards_watch(view, plan);
    return 0;
}
