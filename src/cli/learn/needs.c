#include "cli/learn/needs.h"

#include "base/path.h"
#include "policy/look.h"

/* Programs look at these in passing, and do without them. Relative ones are in the home. */
static const char *const dispensable[] = {
    "/dev/log",
    "/etc/bash.bashrc",
    "/etc/gai.conf",
    "/etc/gcrypt",
    "/etc/gitattributes",
    "/etc/gnutls",
    "/etc/gss",
    "/etc/host.conf",
    "/etc/inputrc",
    "/etc/ld.so.preload",
    "/etc/locale.alias",
    "/etc/machine-id",
    "/etc/profile",
    "/etc/profile.d",
    "/etc/resolv.conf",
    "/etc/selinux",
    "/run/nscd",
    "/run/systemd",
    "/sys/devices/system/cpu",
    "/sys/devices/system/node",
    "/sys/fs/cgroup",
    "/sys/fs/selinux",
    "/sys/kernel/mm",
    "/var/lib/sss",
    "/var/run/nscd",
    ".config/git",
    ".config/go/telemetry",
    ".gitconfig",
    ".inputrc",
};

/* One path, with all that was done to it. */
typedef struct {
    Survey *survey;
    const json_t *files; /* by their names inside */
    const char *path;
    unsigned uses;
    struct stat info;
    bool exists;
} Used;

static const char *home_of(const Survey *survey)
{
    return survey->sensitive->view.home;
}

static bool is_dispensable(const Survey *survey, const char *path)
{
    for (size_t i = 0; i < COUNT(dispensable); i++)
        if (path_within(path, path_join(survey->arena, home_of(survey), dispensable[i])))
            return true;
    return strstr(path, "/__pycache__") || sensitive_is_never_shown(survey->sensitive, path);
}

/* The folder of one program's cache that holds the path, or NULL. */
static const char *cache_of(const Survey *survey, const char *path)
{
    const char *npm = path_join(survey->arena, home_of(survey), ".npm");
    const char *all = path_join(survey->arena, home_of(survey), ".cache");
    if (!path_within(path, all) || same(path, all))
        return path_within(path, npm) ? npm : NULL;
    return arena_slice(survey->arena, path, strlen(all) + 1 + strcspn(path_below(path, all), "/"));
}

static Sight look(const Survey *survey, const char *path)
{
    Sight sight;
    look_inside(survey->arena, &survey->plan->mounts, path, &sight);
    return sight;
}

static bool is_private(const Sight *sight)
{
    return sight->holder && sight->holder->kind == MOUNT_TMPFS && sight->holder->mode & S_IWUSR;
}

static bool is_writable(const Sight *sight)
{
    const Mount *holder = sight->holder;
    return holder && holder->kind != MOUNT_TMPFS &&
           (mount_is_writable(holder) || holder->flags & MOUNT_HELD || holder->kind == MOUNT_PTS);
}

static void want(const Used *used, const char *path, WantKind kind)
{
    Survey *survey = used->survey;
    bool is_exact = kind == WANT_SOCKET || sensitive_is_credential(survey->sensitive, path);
    if (kind == WANT_WRITE && !is_exact && cache_of(survey, path))
        vec_push(&survey->wants, (Want){cache_of(survey, path), WANT_CACHE});
    else
        vec_push(&survey->wants, (Want){path, kind, is_exact});
}

/* The private home takes a program's own files, such as its history. */
static bool is_dot_name_in_home(const Used *used)
{
    return *path_name(used->path) == '.' &&
           same(path_parent(used->survey->arena, used->path), home_of(used->survey));
}

/* A new name in a folder that is too much to show: the home, /tmp, ~/.config. */
static void judge_new_in_broad(const Used *used, const char *folder, const Sight *sight)
{
    bool is_top = is_private(sight) && same(sight->holder->target, folder);
    if (is_top &&
        !(same(folder, home_of(used->survey)) && used->exists && !is_dot_name_in_home(used)))
        return;
    if (used->exists && (is_top || !is_private(sight)))
        want(used, used->path, WANT_WRITE);
    /* A program that has looked for the folder will also make it. */
    else if (!is_private(sight) || !uses_of(used->files, folder))
        want(used, folder, WANT_SCRATCH);
}

static void judge_name(const Used *used)
{
    const char *folder = path_parent(used->survey->arena, used->path);
    Sight sight = look(used->survey, folder);
    bool is_temporary = !used->exists && used->uses & USE_CREATED &&
                        same(folder, path_clean(used->survey->arena, getenv("TMPDIR") ?: "/tmp"));
    if (is_writable(&sight) || is_temporary)
        return;
    if (!sensitive_is_too_broad(used->survey->sensitive, folder))
        want(used, folder, WANT_WRITE);
    else if (used->uses & USE_CREATED)
        judge_new_in_broad(used, folder, &sight);
    else if (used->exists && (used->uses & USE_READ || !is_dot_name_in_home(used)))
        want(used, used->path, WANT_WRITE);
}

/* A shell checks these folders at its start, and goes on without them. */
static bool is_in_variable(const char *path)
{
    AUTO_ARENA Arena arena = {0};
    const char *list = arena_printf(&arena, ":%s:%s:%s:", getenv("PATH") ?: "",
                                    getenv("OLDPWD") ?: "", getenv("TMPDIR") ?: "");
    return strstr(list, arena_printf(&arena, ":%s:", path));
}

static bool is_readable(const Used *used, const Sight *sight)
{
    const Mount *holder = sight->holder;
    if (sight->kind != SIGHT_FOUND || !holder)
        return sight->kind == SIGHT_PASSAGE;
    if (holder->kind == MOUNT_HIDE)
        return holder->origin == FROM_DEFAULT;
    bool is_masked = holder->kind == MOUNT_FILE && holder->origin == FROM_GUARD &&
                     sensitive_is_credential(used->survey->sensitive, used->path);
    return !is_masked;
}

static void judge_content(const Used *used)
{
    Sensitive *sensitive = used->survey->sensitive;
    Sight sight = look(used->survey, used->path);
    bool is_device = S_ISCHR(used->info.st_mode) || S_ISBLK(used->info.st_mode);
    if (sensitive_is_too_broad(sensitive, used->path) ||
        (sight.holder && sight.holder->kind == MOUNT_HIDE && sight.holder->origin == FROM_USER))
        return;
    if (S_ISSOCK(used->info.st_mode)) {
        if (used->uses & USE_CONNECT && !(sight.holder && sight.holder->flags & MOUNT_IS_SOCKET))
            want(used, used->path, WANT_SOCKET);
    } else if (used->uses & USE_WRITE || (is_device && used->uses & USE_READ)) {
        if (!is_writable(&sight) && (used->uses & USE_READ || !is_dot_name_in_home(used)))
            want(used, used->path, WANT_WRITE);
    } else if (is_device || is_readable(used, &sight)) {
        return;
    } else if (used->uses & USE_READ) {
        want(used, used->path, WANT_READ);
    } else if (used->uses & USE_STAT && !sensitive_is_credential(sensitive, used->path) &&
               !is_in_variable(used->path)) {
        want(used, used->path, S_ISDIR(used->info.st_mode) ? WANT_FOLDER : WANT_READ);
    }
}

static bool is_below_created(const Survey *survey, const json_t *files, const char *path)
{
    for (size_t length = strlen(path); (length = parent_length(path, length));)
        if (uses_of(files, arena_slice(survey->arena, path, length)) & USE_CREATED)
            return true;
    return false;
}

/* With the links followed that the Plan shows. The name of a link is not what it leads to. */
static void add_by_name_inside(const Survey *survey, json_t *files, const char *path, unsigned uses)
{
    Arena *arena = survey->arena;
    const unsigned of_name = USE_NAME | USE_CREATED;
    if (uses & of_name)
        uses_add(files,
                 path_join(arena, look(survey, path_parent(arena, path)).path, path_name(path)),
                 uses & of_name);
    if (uses & ~of_name)
        uses_add(files, look(survey, path).path, uses & ~of_name);
    /* "a/../b" needs an "a". */
    for (const char *at = path + 1; (at = strstr(at, "/../")); at++)
        uses_add(files, look(survey, arena_slice(arena, path, (size_t)(at - path))).path, USE_STAT);
}

void needs_find(Survey *survey, const Usage *usage)
{
    AUTO_JSON json_t *files = json_object();
    const char *path;
    json_t *uses;
    json_object_foreach (usage->files, path, uses)
        add_by_name_inside(survey, files, path, (unsigned)json_integer_value(uses));
    json_object_foreach (files, path, uses) {
        Used used = {survey, files, arena_copy(survey->arena, path),
                     (unsigned)json_integer_value(uses)};
        if (is_dispensable(survey, path) || is_below_created(survey, files, path))
            continue;
        used.exists = stat(path, &used.info) == 0;
        if (used.uses & USE_NAME)
            judge_name(&used);
        if (used.exists && !(used.uses & USE_CREATED))
            judge_content(&used);
    }
    survey->wants.failed |= !files;
}
