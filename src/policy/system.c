/* What every sandbox has: the system's programs, /proc, /dev, /tmp and a home. */
#include "base/path.h"
#include "policy/compile.h"
#include "policy/look.h"

static const char *const system_folders[] = {
    "/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32",
};

static const char *const devices[] = {
    "/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty",
};

static const Link device_links[] = {
    {"/dev/fd", "/proc/self/fd"},       {"/dev/stdin", "/proc/self/fd/0"},
    {"/dev/stdout", "/proc/self/fd/1"}, {"/dev/stderr", "/proc/self/fd/2"},
    {"/dev/ptmx", "pts/ptmx"},
};

static void add_default(View *view, Mount rule, const char *reason)
{
    rule.origin = FROM_DEFAULT;
    rule.reason = reason;
    view_add(view, rule);
}

static void add_folder(View *view, MountKind kind, const char *target, const char *reason)
{
    add_default(view, (Mount){.kind = kind, .flags = MOUNT_IS_FOLDER, .target = target}, reason);
}

static void show(View *view, const char *text, const char *reason)
{
    Resolved path;
    if (resolve_path(view->arena, text, &path))
        view_show(view, &path, MOUNT_READ, FROM_DEFAULT, reason);
}

static void add_devices(View *view)
{
    const char *reason = "a minimal /dev";
    add_folder(view, MOUNT_HIDE, "/dev", reason);
    for (size_t at = 0; at < COUNT(devices); at++)
        if (access(devices[at], F_OK) == 0)
            add_default(view,
                        (Mount){.kind = MOUNT_DEVICE, .target = devices[at], .source = devices[at]},
                        reason);
    for (const Link *link = device_links; link < device_links + COUNT(device_links); link++)
        add_default(view, (Mount){.kind = MOUNT_LINK, .target = link->path, .source = link->text},
                    reason);
    add_folder(view, MOUNT_PTS, "/dev/pts", "private terminals");
    add_default(view, view_tmpfs(view, "/dev/shm", 01777, FROM_DEFAULT), "private shared memory");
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
        add_default(view,
                    (Mount){.kind = MOUNT_WRITE,
                            .flags = MOUNT_IS_FOLDER | MOUNT_AS_OWNER | MOUNT_OURS,
                            .target = home,
                            .source = arena_copy(view->arena, context->home)},
                    "the workspace's home");
    else if (!same(home, "/tmp") && !home_is_asked_for(view, home))
        add_default(view, view_tmpfs(view, home, 0700, FROM_DEFAULT), "the private home");
}

void system_add(View *view, const Caller *caller, const PlanContext *context)
{
    for (size_t at = 0; at < COUNT(system_folders); at++)
        show(view, system_folders[at], "the system");
    if (policy_flag(view->policy, OPT_SYS))
        show(view, "/sys", "--sys");
    add_folder(view, MOUNT_PROC, "/proc", "the sandbox's own processes");
    add_folder(view, MOUNT_HIDE, "/run", "the host's sockets are hidden unless named exactly");
    add_devices(view);
    add_default(view, view_tmpfs(view, "/tmp", 01777, FROM_DEFAULT), "the private /tmp");
    add_home(view, caller, context);
}
