/* The variables that a command starts with. */
#include <stdio.h>

#include "base/path.h"
#include "base/redact.h"
#include "policy/compile.h"
#include "policy/image/image.h"
#include "policy/look.h"
#include "policy/network/secret.h"
#include "policy/toolchain/caches.h"
#include "policy/variable.h"

#define SYSTEM_PATH "/usr/local/bin:/usr/bin:/bin"

/* Passed on unasked. */
static const char *const harmless[] = {
    "LANG",      "LANGUAGE", "LC_*",        "TZ",        "TERM",
    "COLORTERM", "NO_COLOR", "FORCE_COLOR", "CLICOLOR*", "SOURCE_DATE_EPOCH",
};

/* The same, if they point to something inside. */
static const char *const places[] = {
    "PATH",
    "SHELL",
    "TZDIR",
    "LOCPATH",
    "LOCALE_ARCHIVE",
    "TERMINFO",
    "TERMINFO_DIRS",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "CURL_CA_BUNDLE",
    "REQUESTS_CA_BUNDLE",
    "NODE_EXTRA_CA_CERTS",
    "JAVA_HOME",
    "GOROOT",
    "VIRTUAL_ENV",
    "CONDA_PREFIX",
};

/* About the caller's own session, so that they would be wrong inside. */
static const char *const never_inherited[] = {
    "HOME",  "USER",     "LOGNAME",         "PWD",          "OLDPWD", "_",
    "SHLVL", "HOSTNAME", "HUTCH_STATE_DIR", "HUTCH_CGROUP",
};

static const char *const terminfo_folders[] = {
    "/usr/share/terminfo",
    "/lib/terminfo",
    "/etc/terminfo",
};

typedef struct {
    View *view;
    Plan *plan;
} Building;

#define LISTED(entry, list) listed(entry, list, COUNT(list))

static bool listed(const char *entry, const char *const *patterns, size_t count)
{
    for (size_t at = 0; at < count; at++)
        if (variable_matches(entry, patterns[at]))
            return true;
    return false;
}

static const char *name_of(Arena *arena, const char *entry)
{
    return arena_slice(arena, entry, strcspn(entry, "="));
}

static const char *value_in(const Strings *env, const char *name)
{
    const char *value = NULL;
    vec_each (entry, env)
        if (variable_matches(*entry, name))
            value = *entry + strlen(name) + 1;
    return value;
}

static void set(Building *building, const char *name, const char *value)
{
    vec_push(&building->plan->env, arena_printf(&building->plan->arena, "%s=%s", name, value));
}

/* What is missing from a writable folder of the host may be made later, as a venv is. */
static bool is_inside(Building *building, const char *path)
{
    Sight sight;
    look_inside(building->view->arena, &building->plan->mounts, path, &sight);
    if (!sight.holder || sight.holder->kind == MOUNT_HIDE)
        return sight.kind == SIGHT_PASSAGE;
    return sight.kind == SIGHT_FOUND || sight.kind == SIGHT_PASSAGE ||
           (sight.host && mount_is_writable(sight.holder) && !(sight.holder->flags & MOUNT_OURS));
}

/* "/api/v1" is no path of this host, so it is not expected inside either. */
static bool looks_like_path(Arena *arena, const char *value)
{
    return *value == '/' &&
           access(arena_slice(arena, value, strcspn(value + 1, "/:") + 1), F_OK) == 0;
}

/* A value without the paths that lead nowhere inside; NULL if that leaves nothing. */
static const char *reachable_part(Building *building, const char *name, const char *value)
{
    Arena *arena = building->view->arena;
    if (!ends_with(name, "PATH") && !ends_with(name, "_DIRS")) {
        bool is_path = LISTED(name, places) || ends_with(name, "_HOME") || ends_with(name, "_DIR")
                           ? *value == '/'
                           : looks_like_path(arena, value) && !strpbrk(value, ": ");
        return !is_path || is_inside(building, value) ? value : NULL;
    }
    AUTO_BUF Buf kept = {0};
    for (const char *at = value; *at; at += *at == ':') {
        const char *part = arena_slice(arena, at, strcspn(at, ":"));
        at += strcspn(at, ":");
        if (*part && (*part != '/' || is_inside(building, part)))
            buf_printf(&kept, "%s%s", kept.size ? ":" : "", part);
    }
    arena->failed |= kept.failed;
    return kept.size || !*value ? arena_copy(arena, buf_text(&kept)) : NULL;
}

static void pass_on(Building *building, const char *entry)
{
    const char *name = name_of(building->view->arena, entry);
    const char *value = entry + strlen(name) + 1;
    value = name_is_secret(name) || value_is_secret(value) ? NULL
                                                           : reachable_part(building, name, value);
    if (value)
        set(building, name, value);
    else
        vec_push(&building->plan->dropped_env, name);
}

static void add_callers(Building *building)
{
    bool inherit = policy_flag(building->view->policy, OPT_INHERIT_ENV);
    for (const char *const *entry = building->view->environment; *entry; entry++) {
        bool wanted = inherit ? !LISTED(*entry, never_inherited)
                              : LISTED(*entry, harmless) || LISTED(*entry, places);
        if (wanted && **entry != '=' && strchr(*entry, '='))
            pass_on(building, *entry);
    }
}

/* A toolchain's variable that repeats the caller's is checked like the caller's. */
static void add_discovered(Building *building)
{
    View *view = building->view;
    vec_each (entry, &view->variables) {
        const char *name = name_of(view->arena, *entry);
        const char *value = *entry + strlen(name) + 1;
        if (same(name, "PATH") || same(variable_find(view->environment, name) ?: "", value))
            pass_on(building, *entry);
        else
            vec_push(&building->plan->env, *entry);
    }
}

const char *terminal_name_inside(const char *name)
{
    if (!name || !*name || same(name, "dumb"))
        return "dumb";
    for (size_t at = 0; at < COUNT(terminfo_folders); at++) {
        char path[256];
        snprintf(path, sizeof path, "%s/%c/%s", terminfo_folders[at], *name, name);
        if (access(path, F_OK) == 0)
            return name;
    }
    return "xterm-256color";
}

static void add_defaults(Building *building, const Caller *caller)
{
    const Strings *env = &building->plan->env;
    set(building, "HOME", caller->home);
    set(building, "USER", caller->name);
    set(building, "LOGNAME", caller->name);
    if (!value_in(env, "SHELL"))
        set(building, "SHELL", "/bin/sh");
    if (!*(value_in(env, "LANG") ?: ""))
        set(building, "LANG", "C.UTF-8");
    /* With a new home each time, npm would ask its registry at every `npm test`, and be refused. */
    if (!value_in(env, "npm_config_update_notifier"))
        set(building, "npm_config_update_notifier", "false");
    /* fakeroot forgives a chown that gives EPERM, but not the EINVAL of an unmapped id. */
    if (access("/usr/bin/fakeroot", X_OK) == 0)
        set(building, "FAKEROOTDONTTRYCHOWN", "1");
    /* An overlay is a file system of its own, and git would not look above it for a repository. */
    vec_each (rule, &building->view->rules)
        if (rule->kind == MOUNT_OVERLAY && rule->origin == FROM_GIT)
            set(building, "GIT_DISCOVERY_ACROSS_FILESYSTEM", "1");
    const char *terminal = value_in(env, "TERM");
    if (!terminal || !(value_in(env, "TERMINFO") || value_in(env, "TERMINFO_DIRS")))
        set(building, "TERM", terminal_name_inside(terminal));

    const char *path = value_in(env, "PATH") ?: "";
    const char *framed = arena_printf(building->view->arena, ":%s:", path);
    if (!strstr(framed, ":/usr/bin:") && !strstr(framed, ":/bin:"))
        set(building, "PATH",
            arena_printf(building->view->arena, "%s%s" SYSTEM_PATH, path, *path ? ":" : ""));
}

static void put_first_on_path(Building *building, const char *folders)
{
    const char *rest = value_in(&building->plan->env, "PATH") ?: SYSTEM_PATH;
    set(building, "PATH", arena_printf(building->view->arena, "%s:%s", folders, rest));
}

typedef struct {
    const char *entry;
    size_t order;
} Assignment;

static int compare_names(const char *a, const char *b)
{
    while (*a == *b && *a && *a != '=') {
        a++;
        b++;
    }
    return (*a == '=' ? 0 : (unsigned char)*a) - (*b == '=' ? 0 : (unsigned char)*b);
}

static int compare_assignments(const void *left, const void *right)
{
    const Assignment *a = left;
    const Assignment *b = right;
    return compare_names(a->entry, b->entry) ?: (a->order < b->order ? 1 : -1);
}

static int compare_entries(const void *a, const void *b)
{
    return compare_names(*(const char *const *)a, *(const char *const *)b);
}

/* Sorts by name, and keeps the latest value of each. */
static void keep_latest(Strings *env)
{
    AUTO_VEC VEC(Assignment) all = {0};
    vec_each (entry, env)
        vec_push(&all, (Assignment){*entry, all.count});
    vec_sort(&all, compare_assignments);
    env->failed |= all.failed;
    env->count = 0;
    vec_each (next, &all)
        if (env->count == 0 || compare_names(env->items[env->count - 1], next->entry) != 0)
            env->items[env->count++] = next->entry;
}

static void remove_unset(Strings *entries, const Policy *policy)
{
    policy_each (unset, policy, OPT_UNSET_ENV) {
        size_t kept = 0;
        vec_each (entry, entries)
            if (!variable_matches(*entry, unset->text))
                entries->items[kept++] = *entry;
        entries->count = kept;
    }
}

static void apply(Strings *env, Arena *arena, const Policy *policy, const char *const *callers)
{
    policy_each (given, policy, OPT_ENV) {
        if (strchr(given->text, '=')) {
            vec_push(env, arena_copy(arena, given->text));
            continue;
        }
        for (const char *const *entry = callers; entry && *entry; entry++)
            if (variable_matches(*entry, given->text) && strchr(*entry, '='))
                vec_push(env, arena_copy(arena, *entry));
    }
    remove_unset(env, policy);
    keep_latest(env);
}

/* A command's own `--env GITHUB_*` must not bring the value of a --secret inside. */
void environment_apply(Strings *env, Arena *arena, const Policy *policy)
{
    AUTO_VEC Strings placeholders = {0};
    const char *names = policy_has(policy, OPT_ENV) ? value_in(env, SECRET_NAMES_VARIABLE) : NULL;
    for (; names && *names; names += *names == ' ') {
        const char *name = arena_slice(arena, names, strcspn(names, " "));
        vec_push(&placeholders, arena_printf(arena, "%s=%s", name, value_in(env, name) ?: ""));
        names += strcspn(names, " ");
    }
    apply(env, arena, policy, (const char *const *)environ);
    vec_each (entry, &placeholders)
        variable_put(env, *entry);
    env->failed |= placeholders.failed;
}

/* A variable that got a value after all, or that the user removed, is not reported. */
static void settle_dropped(Plan *plan)
{
    Strings *dropped = &plan->dropped_env;
    remove_unset(dropped, plan->policy);
    keep_latest(dropped);
    size_t kept = 0;
    vec_each (name, dropped)
        if (!plan->env.count || !bsearch((const void *)name, (const void *)plan->env.items,
                                         plan->env.count, sizeof *name, compare_entries))
            dropped->items[kept++] = *name;
    dropped->count = kept;
}

/* The caller's locale and paths would mean nothing there. Its terminal is the same. */
static void add_for_image(Building *building, const Caller *caller)
{
    static const char *const terminal[] = {"TERM", "COLORTERM", "NO_COLOR", "FORCE_COLOR"};
    View *view = building->view;
    bool inherit = policy_flag(view->policy, OPT_INHERIT_ENV);
    for (const char *const *entry = view->environment; *entry; entry++)
        if (**entry != '=' && strchr(*entry, '=') &&
            (inherit ? !LISTED(*entry, never_inherited) && !LISTED(*entry, places)
                     : LISTED(*entry, terminal)))
            pass_on(building, *entry);
    set(building, "HOME", caller->home);
    set(building, "USER", "root");
    set(building, "LOGNAME", "root");
    set(building, "PATH", image_variable(view->image, "PATH"));
    for (const char **entry = view->image->env; *entry; entry++)
        if (**entry != '=' && strchr(*entry, '='))
            vec_push(&building->plan->env, *entry);
    vec_each (entry, &view->variables)
        vec_push(&building->plan->env, *entry);
}

void environment_build(View *view, const Caller *caller, const PlanContext *context, Plan *plan)
{
    Building building = {view, plan};
    if (view->image) {
        add_for_image(&building, caller);
    } else {
        add_callers(&building);
        add_discovered(&building);
        add_defaults(&building, caller);
    }

    if (view->python_folders)
        put_first_on_path(&building, view->python_folders);
    if (context->variables)
        vec_each (entry, context->variables) {
            if (starts_with(*entry, "PATH="))
                put_first_on_path(&building, *entry + strlen("PATH="));
            else if (!caches_replace_variable(view, *entry))
                vec_push(&plan->env, arena_copy(view->arena, *entry));
        }
    apply(&plan->env, view->arena, view->policy, view->environment);
    settle_dropped(plan);
}
