/* What every sandbox has on Linux: the system's programs, /proc and /dev. */
#include "policy/compile.h"

const char system_tmp[] = "/tmp";

static const char *const system_folders[] = {
    "/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32",
};

/* What packages generate when they are installed, and keep outside /usr. */
static const char *const generated_folders[] = {
    "/var/lib/texmf",
    "/var/lib/ghostscript",
    "/var/lib/aspell",
    "/var/cache/fontconfig",
};

static const char *const devices[] = {
    "/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty",
};

static const Link device_links[] = {
    {"/dev/fd", "/proc/self/fd"},       {"/dev/stdin", "/proc/self/fd/0"},
    {"/dev/stdout", "/proc/self/fd/1"}, {"/dev/stderr", "/proc/self/fd/2"},
    {"/dev/ptmx", "pts/ptmx"},
};

static void add_folder(View *view, MountKind kind, const char *target, const char *reason)
{
    system_add_default(view, (Mount){.kind = kind, .flags = MOUNT_IS_FOLDER, .target = target},
                       reason);
}

static void show(View *view, const char *text, const char *reason)
{
    Resolved path;
    if (!system_add_link(view, text, reason) && resolve_path(view->arena, text, &path))
        view_show(view, &path, MOUNT_READ, FROM_DEFAULT, reason);
}

static void show_generated(View *view, const char *text)
{
    Resolved path;
    if (access(text, F_OK) == 0 && resolve_path(view->arena, text, &path) &&
        !view_is_too_broad(view, path.real) && !view_is_steered(view, &path))
        view_show(view, &path, MOUNT_READ, FROM_DEFAULT, "fonts and documents");
}

static void add_devices(View *view)
{
    const char *reason = "a minimal /dev";
    add_folder(view, MOUNT_HIDE, "/dev", reason);
    for (size_t at = 0; at < COUNT(devices); at++)
        if (access(devices[at], F_OK) == 0)
            system_add_default(
                view, (Mount){.kind = MOUNT_DEVICE, .target = devices[at], .source = devices[at]},
                reason);
    for (const Link *link = device_links; link < device_links + COUNT(device_links); link++)
        system_add_default(
            view, (Mount){.kind = MOUNT_LINK, .target = link->path, .source = link->text}, reason);
    add_folder(view, MOUNT_PTS, "/dev/pts", "private terminals");
    system_add_default(view, view_tmpfs(view, "/dev/shm", 01777, FROM_DEFAULT),
                       "private shared memory");
}

/* lscpu, hwloc and math libraries read the processors' number and layout there, and nowhere else.
 */
static void show_processors(View *view)
{
    const char *path = "/sys/devices/system/cpu";
    if (access(path, X_OK) == 0)
        system_add_default(
            view,
            (Mount){.kind = MOUNT_READ, .flags = MOUNT_IS_FOLDER, .target = path, .source = path},
            "the processors' layout");
}

void system_add_kernel(View *view)
{
    if (policy_flag(view->policy, OPT_SYS))
        show(view, "/sys", "--sys");
    else
        show_processors(view);
    add_folder(view, MOUNT_PROC, "/proc", "the sandbox's own processes");
    add_devices(view);
}

void system_add_own(View *view, const Caller *caller UNUSED)
{
    for (size_t at = 0; at < COUNT(system_folders); at++)
        show(view, system_folders[at], "the system");
    for (size_t at = 0; at < COUNT(generated_folders); at++)
        show_generated(view, generated_folders[at]);
    add_folder(view, MOUNT_HIDE, "/run", "the host's sockets are hidden unless named exactly");
    system_add_kernel(view);
}
