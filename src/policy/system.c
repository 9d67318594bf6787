/* What every sandbox has: the operating system's own part, /tmp and a home. */
#include <fcntl.h>
#include <limits.h>

#include "base/io.h"
#include "base/path.h"
#include "policy/compile.h"
#include "policy/look.h"

void system_add_default(View *view, Mount rule, const char *reason)
{
    rule.origin = FROM_DEFAULT;
    rule.reason = reason;
    view_add(view, rule);
}

bool system_add_link(View *view, const char *path, const char *reason)
{
    char text[PATH_MAX];
    ssize_t length = readlink(path, text, sizeof text);
    if (length < 0)
        return errno == ENOENT;
    Arena *arena = view->arena;
    const char *source = arena_slice(arena, text, (size_t)length);
    if (!path_within(path_clean(arena, path_join(arena, path_parent(arena, path), source)), "/usr"))
        return false;
    system_add_default(view, (Mount){.kind = MOUNT_LINK, .target = path, .source = source}, reason);
    return true;
}

/* Whoever names /home means the homes in it; "/" keeps all that is private by default. */
static bool home_is_asked_for(const View *view, const char *home)
{
    vec_each (rule, &view->rules)
        if (rule->origin >= FROM_WORKDIR && mount_has_source(rule) && !same(rule->target, "/") &&
            same(rule->target, rule->source) && path_within(home, rule->target))
            return same(home, view->home);
    return false;
}

static void add_home(View *view, const Caller *caller, const PlanContext *context)
{
    const char *home = caller->private_home;
    if (context->home)
        system_add_default(view,
                           (Mount){.kind = MOUNT_WRITE,
                                   .flags = MOUNT_IS_FOLDER | MOUNT_AS_OWNER | MOUNT_OURS,
                                   .target = home,
                                   .source = arena_copy(view->arena, context->home)},
                           "the workspace's home");
    else if (!same(home, system_tmp) && !home_is_asked_for(view, home))
        system_add_default(view, view_tmpfs(view, home, 0700, FROM_DEFAULT), "the private home");
}

void system_add(View *view, const Caller *caller, const PlanContext *context)
{
    system_add_own(view, caller);
    system_add_default(view, view_tmpfs(view, system_tmp, 01777, FROM_DEFAULT), "the private /tmp");
    add_home(view, caller, context);
}

static bool is_hosts_root(const Mount *rule)
{
    return rule->kind == MOUNT_READ && same(rule->target, "/") && same(rule->source, "/");
}

static bool host_lacks_top_of(View *view, const Mount *rule)
{
    struct stat info;
    const char *target = rule->target;
    return rule->kind != MOUNT_HIDE && !(mount_has_source(rule) && same(rule->source, target)) &&
           lstat(arena_slice(view->arena, target, strcspn(target + 1, "/") + 1), &info) < 0;
}

/* No mount point can be made in the host's root, so it is shown entry by entry in our own. */
static void split_root(View *view, const char *reason)
{
    size_t kept = 0;
    vec_each (rule, &view->rules)
        if (!is_hosts_root(rule))
            view->rules.items[kept++] = *rule;
    view->rules.count = kept;
    AUTO_DIR DIR *listing = open_listing(AT_FDCWD, "/");
    for (const struct dirent *entry; listing && (entry = next_entry(listing));) {
        Resolved path;
        if (!resolve_below(view->arena, "/", entry->d_name, &path))
            continue;
        view_show_links(view, &path, FROM_TOOLCHAIN, reason);
        Mount rule = view_bind(view, &path, MOUNT_READ, FROM_TOOLCHAIN, path.real);
        rule.flags &= ~(unsigned)MOUNT_AS_OWNER;
        rule.reason = reason;
        if (path.link_count == 0)
            view_add(view, rule);
    }
}

/* Where /etc/resolv.conf is a link, a generated one has to go to where that leads. */
static void follow_host_links(View *view)
{
    for (size_t at = 0, count = view->rules.count; at < count; at++) {
        Mount file = view->rules.items[at];
        Resolved path;
        if (file.kind != MOUNT_FILE || !path_within(file.target, "/etc"))
            continue;
        resolve_path(view->arena, file.target, &path);
        file.target = path.real;
        if (path.link_count > 0)
            view_add(view, file);
    }
}

/*
 * A link, since a mount would cost every launch. With a project in /var/tmp the folder stays
 * read-only, so that a write beside the project fails and is not lost unseen.
 */
static void link_var_tmp(View *view)
{
    const char *place = "/var/tmp";
    vec_each (rule, &view->rules)
        if (path_within(rule->target, place) || path_within(place, rule->target))
            return;
    system_add_default(view, (Mount){.kind = MOUNT_LINK, .target = place, .source = system_tmp},
                       "the private /tmp");
}

/* Postgres is built to put its socket there. A server and its clients meet in /tmp instead. */
static void link_postgres_sockets(View *view)
{
    const char *place = "/run/postgresql";
    const char *reason = "a private place for Postgres's socket";
    if (access(place, F_OK) < 0)
        return;
    bool has_var_run = false;
    vec_each (rule, &view->rules) {
        if (path_within(rule->target, place) ||
            (rule->origin == FROM_USER && same(rule->target, "/run")))
            return;
        has_var_run |= path_within(rule->target, "/var/run");
    }
    system_add_default(view, (Mount){.kind = MOUNT_LINK, .target = place, .source = system_tmp},
                       reason);
    if (!has_var_run)
        system_add_default(
            view, (Mount){.kind = MOUNT_LINK, .target = "/var/run", .source = "/run"}, reason);
}

void system_fit(View *view)
{
    const Mount *root = NULL;
    bool shows_etc = false;
    vec_each (rule, &view->rules) {
        if (!mount_has_source(rule) || !same(rule->source, rule->target))
            continue;
        shows_etc |= path_within("/etc", rule->target);
        if (is_hosts_root(rule))
            root = rule;
    }
    bool needs_room = false;
    vec_each (rule, &view->rules)
        needs_room = needs_room || (root && host_lacks_top_of(view, rule));
    if (needs_room)
        split_root(view, root->reason);
    if (shows_etc)
        follow_host_links(view);
    if (same(system_tmp, "/tmp")) {
        link_var_tmp(view);
        link_postgres_sockets(view);
    }
}
