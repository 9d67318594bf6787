#include "policy/view.h"

#include "base/path.h"
#include "base/redact.h"
#include "base/text.h"
#include "policy/compile.h"
#include "policy/variable.h"

#define DEFAULT_TMP_SIZE GIB

/* Nobody keeps a project in these. */
static const char *const no_projects[] = {
    "/bin",   "/boot",    "/dev",     "/dev/shm",   "/etc",       "/home",     "/lib",
    "/lib64", "/proc",    "/root",    "/run",       "/sbin",      "/sys",      "/tmp",
    "/usr",   "/usr/bin", "/usr/lib", "/usr/lib64", "/usr/local", "/usr/sbin", "/usr/share",
    "/var",   "/var/lib", "/var/log", "/var/tmp",
};

static const char *const no_projects_on_macos[] = {
    "/Applications",        "/Library",         "/System",      "/Users",       "/Volumes",
    "/opt/homebrew",        "/private",         "/private/etc", "/private/tmp", "/private/var",
    "/private/var/folders", "/private/var/tmp",
};

/* These hold many unrelated things. Those without a slash in front are in the home. */
static const char *const collections[] = {
    "/media",
    "/mnt",
    "/opt",
    "/srv",
    "/var/cache",
    "/run/user",
    ".cache",
    ".config",
    ".local",
    ".local/share",
    ".local/state",
    "Library",
    "Library/Application Support",
    "Library/Caches",
};

static const char *const system_trees[] = {
    "/bin",    "/boot", "/dev",  "/etc", "/lib", "/lib32", "/lib64",
    "/libx32", "/run",  "/sbin", "/sys", "/usr", "/var",
};

const char *view_variable(const View *view, const char *name)
{
    policy_each (unset, view->policy, OPT_UNSET_ENV)
        if (variable_matches(name, unset->text))
            return NULL;
    const char *value = variable_find(view->environment, name);
    size_t length = strlen(name);
    policy_each (given, view->policy, OPT_ENV)
        if (starts_with(given->text, name) && given->text[length] == '=')
            value = given->text + length + 1;
    return value && *value ? value : NULL;
}

void view_set_variable(View *view, const char *name, const char *value)
{
    vec_push(&view->variables, arena_printf(view->arena, "%s=%s", name, value));
}

static int compare_paths(const void *a, const void *b)
{
    return path_compare(*(const char *const *)a, *(const char *const *)b);
}

void paths_keep_outermost(Strings *paths)
{
    vec_sort(paths, compare_paths);
    size_t kept = 0;
    vec_each (path, paths)
        if (kept == 0 || !path_within(*path, paths->items[kept - 1]))
            paths->items[kept++] = *path;
    paths->count = kept;
}

static int compare_with_folder(const void *path, const void *item)
{
    const char *folder = *(const char *const *)item;
    return path_within(path, folder) ? 0 : path_compare(path, folder);
}

bool view_is_writable(const View *view, const char *real)
{
    const Strings *folders = &view->writable;
    return folders->count > 0 && bsearch(real, (const void *)folders->items, folders->count,
                                         sizeof *folders->items, compare_with_folder);
}

bool view_is_steered(const View *view, const Resolved *path)
{
    for (size_t at = 0; at < path->link_count; at++)
        if (view_is_writable(view, path->links[at].path))
            return true;
    return false;
}

bool view_is_no_project(const View *view, const char *real)
{
    if (is_one_of(real, no_projects, COUNT(no_projects)))
        return true;
    if (is_one_of(real, no_projects_on_macos, COUNT(no_projects_on_macos)))
        return true;
    return path_within(view->home, real) || path_within(real, "/proc") || path_within(real, "/sys");
}

bool view_is_too_broad(const View *view, const char *real)
{
    const char *name = path_within(real, view->home) ? path_below(real, view->home) : real;
    if (is_one_of(real, collections, COUNT(collections)) ||
        is_one_of(name, collections, COUNT(collections)))
        return true;
    return view_is_no_project(view, real);
}

bool view_is_system(const View *view, const char *real)
{
    if (same(real, "/"))
        return true;
    bool in_home = !same(view->home, "/") && path_within(real, view->home);
    if (in_home || view_is_writable(view, real) || starts_with(real, "/var/tmp/") ||
        starts_with(real, "/dev/shm/"))
        return false;
    for (size_t at = 0; at < COUNT(system_trees); at++)
        if (path_within(real, system_trees[at]))
            return true;
    return false;
}

const char *view_place(const View *view, const char *real)
{
    if (!view->workdir || same(view->workdir, view->workdir_at) ||
        !path_within(real, view->workdir))
        return real;
    return path_move(view->arena, real, view->workdir, view->workdir_at);
}

static unsigned folder_flag(const Resolved *path)
{
    return S_ISDIR(path->info.st_mode) ? MOUNT_IS_FOLDER : 0;
}

Mount view_bind(const View *view, const Resolved *path, MountKind kind, Origin origin,
                const char *target)
{
    Mount rule = {.kind = kind, .flags = folder_flag(path), .target = target, .origin = origin};
    rule.source = path->real;
    rule.flags |= S_ISSOCK(path->info.st_mode) ? MOUNT_IS_SOCKET : 0;

    /* A toolchain that anybody may read needs no mapping; git minds who owns a repository. */
    mode_t open_to_all = S_IROTH | (rule.flags & MOUNT_IS_FOLDER ? S_IXOTH : 0);
    bool is_public = origin <= FROM_DEFAULT && (path->info.st_mode & open_to_all) == open_to_all;
    if (kind == MOUNT_WRITE || kind == MOUNT_OVERLAY ||
        (kind == MOUNT_READ && !is_public && !view_is_system(view, path->real)))
        rule.flags |= MOUNT_AS_OWNER;
    return rule;
}

Mount view_tmpfs(const View *view, const char *target, unsigned mode, Origin origin)
{
    return (Mount){.kind = MOUNT_TMPFS,
                   .flags = MOUNT_IS_FOLDER,
                   .target = target,
                   .size = policy_number(view->policy, OPT_TMP_SIZE) ?: DEFAULT_TMP_SIZE,
                   .mode = mode,
                   .origin = origin};
}

void view_add(View *view, Mount rule)
{
    if (rule.origin == FROM_GIT && mount_shows_host(&rule)) {
        if (rule.kind == MOUNT_WRITE || !view_is_system(view, rule.source))
            rule.flags |= MOUNT_AS_OWNER;
        /* With --cow, only what the user names may be written through to the host. */
        if (rule.kind == MOUNT_WRITE && policy_flag(view->policy, OPT_COW))
            rule.kind = MOUNT_OVERLAY;
    }
    if (rule.kind == MOUNT_OVERLAY && !rule.size)
        rule.size = policy_number(view->policy, OPT_TMP_SIZE) ?: DEFAULT_TMP_SIZE;
    vec_push(&view->rules, rule);
}

/* Only the user's rules move with the workdir: what else lies there is shown by the workdir. */
static const char *place_for(const View *view, const char *real, Origin origin)
{
    return origin == FROM_USER ? view_place(view, real) : real;
}

void view_show_links(View *view, const Resolved *path, Origin origin, const char *reason)
{
    for (size_t at = 0; at < path->link_count; at++)
        view_add(view, (Mount){.kind = MOUNT_LINK,
                               .target = place_for(view, path->links[at].path, origin),
                               .source = path->links[at].text,
                               .origin = origin,
                               .reason = reason});
}

void view_show(View *view, const Resolved *path, MountKind kind, Origin origin, const char *reason)
{
    if (path->missing)
        return;
    Mount rule = view_bind(view, path, kind, origin, place_for(view, path->real, origin));
    rule.reason = reason;
    view_add(view, rule);
    view_show_links(view, path, origin, reason);
}

void view_add_file(View *view, const char *target, const char *content, const char *reason)
{
    view_add(view, (Mount){.kind = MOUNT_FILE,
                           .target = target,
                           .source = content,
                           .mode = 0644,
                           .origin = FROM_DEFAULT,
                           .reason = reason});
}

void view_guard(View *view, const Resolved *path, MountKind kind, Origin origin, const char *reason)
{
    for (size_t at = 0; at < path->link_count; at++)
        vec_push(&view->guards, (Guard){path->links[at].path, MOUNT_PIN, origin, reason});
    unsigned flags = path->missing ? MOUNT_ABSENT : folder_flag(path);
    vec_push(&view->guards,
             (Guard){path->real, kind, origin, reason, flags, .barred = path->missing == EACCES});
}

void view_stand_in(View *view, const Resolved *path, const char *content, const char *reason)
{
    if (!S_ISREG(path->info.st_mode))
        return;
    view_guard(view, path, MOUNT_FILE, FROM_GUARD, reason);
    if (!view->guards.failed)
        view->guards.items[view->guards.count - 1].content = arena_copy(view->arena, content);
}

void view_warn(View *view, const char *format, ...)
{
    AUTO_BUF Buf raw = {0};
    va_list args;
    va_start(args, format);
    buf_vprintf(&raw, format, args);
    va_end(args);
    if (raw.failed) {
        view->warnings.failed = true;
        return;
    }
    char line[1024];
    redact(raw.data);
    text_fit(line, sizeof line, raw.data);
    vec_push(&view->warnings, arena_copy(view->arena, line));
}

const char *view_quote(View *view, const char *path)
{
    AUTO_BUF Buf quoted = {0};
    text_add_quoted(&quoted, path);
    view->arena->failed |= quoted.failed;
    return arena_copy(view->arena, buf_text(&quoted));
}
