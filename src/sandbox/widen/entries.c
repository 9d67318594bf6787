#include "sandbox/widen/entries.h"

#include "base/path.h"
#include "policy/look.h"

/* Landlock's domain cannot be widened, but it allows writing in whatever is mounted below this. */
#define WRITABLE_PLACE "/dev/shm"
#define DETOUR WRITABLE_PLACE "/.granted-"

static bool is_detour(const Mount *mount)
{
    return mount->kind == MOUNT_LINK && starts_with(mount->source, DETOUR);
}

PathState entries_judge(const LiveView *view, const char *path, bool is_writable)
{
    const Plan *plan = view->plan;
    const Mounts *mounts = view->shown;
    AUTO_ARENA Arena arena = {0};
    bool in_workdir = plan->workdir && path_within(path, plan->workdir);
    const char *place =
        in_workdir ? path_move(&arena, path, plan->workdir, plan->workdir_at) : path;
    const Mount *holder = mounts_holder_of_path(mounts, place);
    if (holder && is_detour(holder)) {
        place = path_move(&arena, place, holder->target, holder->source);
        holder = mounts_holder_of_path(mounts, place);
    }
    if (!holder)
        return PATH_IS_NEW;
    bool shows_it = mount_has_source(holder) &&
                    same(path_move(&arena, place, holder->target, holder->source), path);
    if (shows_it && is_writable && holder->kind == MOUNT_OVERLAY)
        return PATH_IS_COPIED;
    if (shows_it && (!is_writable || mount_is_writable(holder)))
        return PATH_IS_SHOWN;
    return holder->flags & (MOUNT_GUARD | MOUNT_HELD) ? PATH_IS_PROTECTED : PATH_IS_NEW;
}

static int fail_in_the_way(const Mount *mount, Error *err)
{
    return fail(err, "unenforceable", "the running sandbox has something else at %s (%s)",
                mount->target, mount->reason ?: "an earlier grant");
}

static bool is_in_place(const Mount *mount)
{
    return mount_has_source(mount) && same(mount->source, mount->target) &&
           !(mount->flags & (MOUNT_GUARD | MOUNT_OURS));
}

/* It shows nothing that the host's folder does not have: a way to another entry, or a link. */
static bool can_be_covered(const Mount *mount)
{
    return mount->flags & MOUNT_ABSENT || mount->kind == MOUNT_PIN ||
           (mount->kind == MOUNT_LINK && !is_detour(mount)) ||
           (mount->kind == MOUNT_HIDE && mount->origin != FROM_USER &&
            !(mount->flags & MOUNT_GUARD));
}

/*
 * The outermost mounts that the sandbox has below the top. They stay as they are, and move into the
 * new tree. MOUNT_ON_HOST says that the place which they leave is in a folder of the host's.
 */
static int list_kept(const Mounts *shown, const Mount *top, Mounts *kept, Error *err)
{
    const Mount *holder = mounts_holder_of_path(shown, top->target);
    bool is_in_view = holder && mount_has_source(holder) && !(holder->flags & MOUNT_OURS);
    unsigned flags = MOUNT_KEPT | (is_in_view ? MOUNT_ON_HOST : 0);
    vec_each (mount, shown) {
        if (!path_within(mount->target, top->target) || can_be_covered(mount) ||
            (kept->count && path_within(mount->target, kept->items[kept->count - 1].target)))
            continue;
        if (!is_in_place(mount))
            return fail_in_the_way(mount, err);
        if (!same(mount->target, top->target))
            vec_push(kept,
                     (Mount){MOUNT_HIDE, flags | (mount->flags & MOUNT_IS_FOLDER), mount->target});
    }
    return kept->failed ? fail_memory(err) : 0;
}

/* Git would commit a masked copy that its wrapper does not know of. It cannot read a hidden file.
 */
static Mount adapt(const Plan *wider, const Mount *top, Mount mount)
{
    if (mount.kind == MOUNT_FILE && !(mount.flags & MOUNT_HELD) && top->kind == MOUNT_WRITE &&
        wider->checkouts.count > 0)
        mount = (Mount){MOUNT_HIDE, mount.flags, mount.target, .reason = mount.reason};
    mount.flags &= ~(unsigned)(MOUNT_KEPT | MOUNT_PLACEHOLDER);
    return mount;
}

static int choose_entries(const Plan *wider, const Mount *top, const Mounts *kept, Mounts *out,
                          Error *err)
{
    const char *closed = NULL; /* the latest hidden folder, whose carve-outs are left out */
    vec_each (mount, &wider->mounts) {
        if (!path_within(mount->target, top->target) || mount->kind == MOUNT_LINK ||
            mount->flags & MOUNT_CACHE || mounts_holder_of_path(kept, mount->target) ||
            (closed && path_within(mount->target, closed)))
            continue;
        if (!mount_shows_host(mount) && mount->kind != MOUNT_HIDE && mount->kind != MOUNT_FILE &&
            mount->kind != MOUNT_PIN)
            return fail_in_the_way(mount, err);
        closed = mount->kind == MOUNT_HIDE ? mount->target : closed;
        vec_push(out, adapt(wider, top, *mount));
    }
    vec_each (mount, kept)
        vec_push(out, *mount);
    mounts_sort(out);
    return out->failed ? fail_memory(err) : 0;
}

static bool landlock_lets_write(const LiveView *view, const char *place)
{
    vec_each (mount, view->shown)
        if (mount_is_writable(mount) && path_within(place, mount->target))
            return true;
    return !view->has_landlock;
}

/* Moves the entries below WRITABLE_PLACE, and gives the link that takes the top's place. */
static int make_detour(const LiveView *view, Plan *plan, Mount *link, Error *err)
{
    const char *asked = plan->mounts.items[0].target;
    const Mount *holder = mounts_holder_of_path(view->shown, asked);
    const Mount *shm = mounts_holder_of_path(view->shown, WRITABLE_PLACE);
    bool is_taken = holder && holder->kind != MOUNT_HIDE;
    vec_each (mount, view->shown)
        is_taken |= path_within(mount->target, asked) && !(mount->flags & MOUNT_ABSENT);
    if (is_taken || !shm || shm->kind != MOUNT_TMPFS)
        return fail(err, "unenforceable",
                    "%s is in view already, and Landlock cannot make it writable there", asked);
    const char *place = arena_printf(&plan->arena, DETOUR "%zu", view->added_count);
    *link = (Mount){MOUNT_LINK, .target = asked, .source = place};
    vec_each (mount, &plan->mounts)
        mount->target = path_move(&plan->arena, mount->target, asked, place);
    return plan->arena.failed ? fail_memory(err) : 0;
}

static const Mount *find_top(const Plan *wider, const char *path, Error *err)
{
    vec_each (mount, &wider->mounts)
        if (mount_shows_host(mount) && same(mount->source, path) && same(mount->target, path) &&
            !(mount->flags & (MOUNT_GUARD | MOUNT_IS_SOCKET)) && !same(path, "/"))
            return mount;
    fail(err, "unenforceable", "%s is no plain file or folder that can be added by itself", path);
    return NULL;
}

int entries_cut_down(const LiveView *view, Plan *plan, const char *path, Mount *link, Error *err)
{
    const Mount *top = find_top(plan, path, err);
    AUTO_VEC Mounts kept = {0};
    AUTO_VEC Mounts entries = {0};
    if (!top || list_kept(view->shown, top, &kept, err) < 0 ||
        choose_entries(plan, top, &kept, &entries, err) < 0)
        return -1;
    bool needs_detour = top->kind == MOUNT_WRITE && !landlock_lets_write(view, path);
    Mounts all = plan->mounts;
    plan->mounts = entries;
    entries = all;

    size_t count = 0;
    vec_each (checkout, &plan->checkouts)
        if (path_within(checkout->gitdir, path) && !mounts_holder_of_path(&kept, checkout->gitdir))
            plan->checkouts.items[count++] = *checkout;
    plan->checkouts.count = count;
    return needs_detour ? make_detour(view, plan, link, err) : 0;
}

int entries_list_shown(const LiveView *view, const Mounts *added, const Mount *link, Mounts *out,
                       Error *err)
{
    vec_each (mount, view->shown) {
        const Mount *holder = mounts_holder_of_path(added, mount->target);
        if (!holder || holder->flags & MOUNT_KEPT)
            vec_push(out, *mount);
    }
    vec_each (mount, added)
        if (!(mount->flags & MOUNT_KEPT))
            vec_push(out, *mount);
    if (link->target)
        vec_push(out, *link);
    mounts_sort(out);
    return out->failed ? fail_memory(err) : 0;
}
