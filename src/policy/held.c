#include "policy/held.h"

#include "base/path.h"
#include "os/locate.h"
#include "os/spawn.h"
#include "policy/host.h"
#include "policy/inspect.h"

enum {
    MAX_PROJECTS = 32, /* folders in which settings are held */
    MAX_SETTINGS_SIZE = 256 * KIB,
    MAX_SCRIPTS = 64, /* named by one file */
    MAX_COMMAND_FILES = 3,
    /* Searched for links in one held folder, nearest to its top first. */
    MAX_LINK_FOLDERS = 16,
    MAX_LINK_ENTRIES = 512,
};

typedef struct {
    const char *name;
    bool is_folder;
    /* The files in it that name commands. "" is the file itself. */
    const char *commands[MAX_COMMAND_FILES];
    /* For a client that reloads its settings while it runs: its own folder in the user's home. */
    const char *live_client;
} Settings;

static const Settings table[] = {
    {".claude", true, {"settings.json", "settings.local.json"}, ".claude"},
    {".codex", true, {"config.toml", "hooks.json"}},
    {".cursor", true, {"mcp.json", "hooks.json"}, ".cursor"},
    {".gemini", true, {"settings.json"}},
    {".idea", true},
    {".opencode", true},
    {".vscode", true, {"mcp.json", "tasks.json"}, ".vscode"},
    {".zed", true, {"settings.json"}, ".config/zed"},
    {".mcp.json", false, {""}},
    {"opencode.json", false, {""}},
    {"opencode.jsonc", false, {""}},
};

static const char settings_reason[] = "an agent client or editor acts on it (--write lifts that)";
static const char script_reason[] = "an agent client or editor runs it (--write lifts that)";
static const char own_reason[] = "a part of hutch (--write lifts that)";

bool held_is_settings_name(const char *name)
{
    for (size_t i = 0; i < COUNT(table); i++)
        if (same(name, table[i].name))
            return true;
    return false;
}

void view_hold(View *view, const Resolved *path, unsigned flags, const char *reason)
{
    view_guard(view, path, MOUNT_READ, FROM_GUARD, reason);
    bool is_folder = path->missing ? flags & MOUNT_IS_FOLDER : S_ISDIR(path->info.st_mode);
    if (view->guards.failed || !(path->missing || is_folder || S_ISREG(path->info.st_mode)))
        return;
    flags &= is_folder ? ~(unsigned)(MOUNT_REPLACEABLE | MOUNT_GIT_CONFIG)
                       : MOUNT_REPLACEABLE | MOUNT_GIT_CONFIG;
    /* Emulating rename slows every rename down, so a file that may never exist does without. */
    if (path->missing)
        flags &= ~(unsigned)MOUNT_REPLACEABLE;
    view->guards.items[view->guards.count - 1].flags |= MOUNT_HELD | flags;
}

static bool has_script_ending(const char *word)
{
    static const char *const endings[] = {".sh",  ".bash", ".zsh", ".py", ".js",  ".mjs",
                                          ".cjs", ".ts",   ".rb",  ".pl", ".php", ".jar"};
    for (size_t i = 0; i < COUNT(endings); i++)
        if (ends_with(word, endings[i]))
            return true;
    return false;
}

/* An installed program loads many files beside it, so holding it alone would only break installs.
 */
static bool is_installed(const char *path)
{
    return strstr(path, "/node_modules/") || strstr(path, "venv/bin/");
}

static bool is_interpreter(const char *word)
{
    static const char *const names[] = {"sh",     "bash", "zsh",    "dash",    "fish",
                                        "source", ".",    "python", "python3", "node",
                                        "ruby",   "perl", "php",    "tsx"};
    return is_one_of(path_name(word), names, COUNT(names));
}

static bool changes_folder(const char *word)
{
    static const char *const words[] = {"cd", "-C", "--cwd", "--directory", "--prefix"};
    return is_one_of(word, words, COUNT(words));
}

/* Files that a command only reads, such as the README that it checks, are not held. */
static void hold_script(View *view, const char *named, const char *word, bool is_run)
{
    Resolved path;
    if (is_installed(named))
        return;
    bool exists = inspect_path(view, named, &path);
    bool is_file = exists && S_ISREG(path.info.st_mode);
    bool has_slash = strchr(word, '/');
    bool is_script =
        is_file ? is_run || has_script_ending(word) || (has_slash && path.info.st_mode & S_IXUSR)
                : path.missing == ENOENT && (is_run || (has_slash && has_script_ending(word)));
    if (is_script && view_is_writable(view, path.real))
        view_hold(view, &path, MOUNT_REPLACEABLE, script_reason);
}

/* Which command a "cd" belongs to is not followed: each word is tried in the latest such folder
 * too. */
static void hold_words(View *view, const char *project, const Strings *words)
{
    size_t before = view->guards.count;
    const char *folder = NULL;
    for (size_t i = 0; i + 1 < words->count && !folder; i++)
        if (changes_folder(words->items[i]))
            folder = path_join(view->arena, project, words->items[i + 1]);
    for (size_t i = 0; i < words->count && view->guards.count < before + MAX_SCRIPTS; i++) {
        const char *word = words->items[i];
        const char *previous = i > 0 ? words->items[i - 1] : "";
        if (changes_folder(previous))
            folder = path_join(view->arena, project, word);
        if (*word == '-' || changes_folder(previous))
            continue;
        hold_script(view, path_join(view->arena, project, word), word, is_interpreter(previous));
        if (folder && folder_has(folder, word))
            hold_script(view, path_join(view->arena, folder, word), word, is_interpreter(previous));
    }
}

static void hold_scripts(View *view, const char *project, const char *file)
{
    Resolved path;
    const char *text =
        inspect_path(view, file, &path) ? inspect_head(view, path.real, MAX_SETTINGS_SIZE) : NULL;
    /* The other tasks run only when the user asks. */
    if (!text || (ends_with(file, "/tasks.json") && !strstr(text, "folderOpen")))
        return;
    AUTO_VEC Strings words = {0};
    held_find_commands(view->arena, text, &words);
    view->arena->failed |= words.failed;
    hold_words(view, project, &words);
}

static void let_worktrees_through(View *view, const char *folder)
{
    Resolved trees;
    if (resolve_below(view->arena, folder, HELD_WORKTREES, &trees) && trees.link_count == 0 &&
        S_ISDIR(trees.info.st_mode))
        view_guard(view, &trees, MOUNT_WRITE, FROM_GUARD, "working trees are not held");
}

/* A client follows a link in its folder, so what that leads to is held as well. */
static void hold_link_targets(View *view, const char *project, const char *top)
{
    AUTO_VEC Strings folders = {0};
    vec_push(&folders, top);
    size_t entries = 0;
    for (size_t next = 0; next < MIN(folders.count, MAX_LINK_FOLDERS); next++) {
        const char *folder = folders.items[next];
        AUTO_DIR DIR *listing = inspect_folder(folder);
        const struct dirent *entry;
        while (listing && entries++ < MAX_LINK_ENTRIES &&
               (entry = host_next_entry(listing, folder))) {
            Resolved target;
            if (entry_is(listing, entry, DT_DIR) && !same(entry->d_name, HELD_WORKTREES))
                vec_push(&folders, path_join(view->arena, folder, entry->d_name));
            if (!entry_is(listing, entry, DT_LNK))
                continue;
            resolve_below(view->arena, folder, entry->d_name, &target);
            if (!path_within(project, target.real) && !path_within(target.real, top))
                view_hold(view, &target, MOUNT_REPLACEABLE, settings_reason);
        }
    }
    view->arena->failed |= folders.failed;
}

/* Claude Code can be started in any repository, and takes up a new hook within a second. */
static bool expects_live_client(View *view, const char *project, const Settings *settings)
{
    if (!settings->live_client || !view->workdir || !same(project, view->workdir))
        return false;
    return folder_has(view->home, settings->live_client) ||
           (same(settings->name, ".claude") &&
            (folder_has(project, ".git") || view_variable(view, "CLAUDE_CONFIG_DIR") ||
             view_variable(view, "CLAUDECODE")));
}

static void hold_settings(View *view, const char *project, const Settings *settings)
{
    Resolved path;
    bool exists = resolve_below(view->arena, project, settings->name, &path);
    unsigned flags = settings->is_folder ? MOUNT_IS_FOLDER : MOUNT_REPLACEABLE;
    if (expects_live_client(view, project, settings))
        flags |= MOUNT_PLACEHOLDER;
    /* A link to the project itself would make all of it private. */
    if (exists && path_within(project, path.real))
        return;
    view_hold(view, &path, flags, settings_reason);
    if (exists && S_ISDIR(path.info.st_mode)) {
        let_worktrees_through(view, path.real);
        hold_link_targets(view, project, path.real);
    }
    for (size_t i = 0; exists && i < MAX_COMMAND_FILES && settings->commands[i]; i++)
        hold_scripts(view, project, path_join(view->arena, path.real, settings->commands[i]));
}

static void add_project(View *view, Strings *projects, const char *folder)
{
    struct stat info;
    if (projects->count < MAX_PROJECTS && view_is_writable(view, folder) &&
        !strings_contain(projects, folder) && host_lstat(folder, &info) == 0 &&
        S_ISDIR(info.st_mode))
        view->arena->failed |= !vec_push(projects, folder);
}

static bool names_commands(View *view, const char *folder, const Settings *settings)
{
    const char *path = path_join(view->arena, folder, settings->name);
    if (!settings->is_folder)
        return folder_has(folder, settings->name);
    for (size_t i = 0; i < MAX_COMMAND_FILES && settings->commands[i]; i++)
        if (folder_has(path, settings->commands[i]))
            return true;
    return false;
}

/*
 * A held path keeps the folders above it from being removed. So below a project's top, only
 * settings that name commands are held, and not the .vscode that a template has left there.
 */
static void hold_subprojects(View *view, const Strings *projects)
{
    size_t count = 0;
    vec_each (folder, &view->settings_folders) {
        bool is_removable = false;
        vec_each (checkout, &view->checkouts)
            is_removable |= checkout->is_made_inside && path_within(*folder, checkout->top);
        if (is_removable || strings_contain(projects, *folder) || !view_is_writable(view, *folder))
            continue;
        for (size_t i = 0; i < COUNT(table); i++)
            if (names_commands(view, *folder, &table[i]) && count++ < MAX_PROJECTS)
                hold_settings(view, *folder, &table[i]);
    }
}

static void hold_projects(View *view)
{
    AUTO_VEC Strings projects = {0};
    if (view->workdir)
        add_project(view, &projects, view->workdir);
    vec_each (rule, &view->rules)
        if (rule->origin == FROM_USER && rule->kind == MOUNT_WRITE)
            add_project(view, &projects, rule->source);
    /* Not the trees that a command must be able to remove. */
    vec_each (checkout, &view->checkouts)
        if (checkout->top && !checkout->is_made_inside &&
            path_within(checkout->gitdir, checkout->top))
            add_project(view, &projects, checkout->top);
    vec_each (project, &projects)
        for (size_t i = 0; i < COUNT(table); i++)
            hold_settings(view, *project, &table[i]);
    hold_subprojects(view, &projects);
}

static void hold_existing(View *view, const char *named, const char *reason)
{
    Resolved path;
    if (inspect_path(view, named, &path) &&
        !(view->workdir && path_within(view->workdir, path.real)))
        view_hold(view, &path, MOUNT_REPLACEABLE, reason);
}

/* The Python environment that hutch is installed in, if there is one. */
static const char *environment_around(View *view, const char *folder)
{
    for (; view_is_writable(view, folder) && !same(folder, "/");
         folder = path_parent(view->arena, folder))
        if (folder_has(folder, "pyvenv.cfg") || folder_has(folder, "conda-meta"))
            return folder;
    return NULL;
}

static void hold_own_files(View *view)
{
    /* In a build or a wheel they lie side by side, and else below one prefix. */
    static const char *const places[] = {
        "hutch",
        "libhutch.so.0",
        "../" HUTCH_BINDIR "/hutch",
        "../" HUTCH_LIBDIR "/libhutch.so.0",
        "../" HUTCH_LIBEXECDIR "/hutch",
        "../../" HUTCH_BINDIR "/hutch", /* for the programs under libexec */
        "../../" HUTCH_LIBDIR "/libhutch.so.0",
    };
    char folder[PATH_MAX];
    if (view->writable.count == 0 || own_folder(folder) < 0 || !view_is_writable(view, folder))
        return;
    const char *environment = environment_around(view, arena_copy(view->arena, folder));
    if (environment)
        hold_existing(view, environment, own_reason);
    Error ignored;
    const char *init = program_path(PROGRAM_INIT, &ignored);
    if (init && ends_with(init, "/hutch/_bin/" PROGRAM_INIT)) /* a wheel's, with its libraries */
        hold_existing(view, path_parent(view->arena, init), own_reason);
    for (size_t i = 0; i < COUNT(places); i++)
        hold_existing(view, path_join(view->arena, folder, places[i]), own_reason);
    AUTO_DIR DIR *listing = inspect_folder(folder);
    for (const struct dirent *entry; listing && (entry = host_next_entry(listing, folder));)
        if (starts_with(entry->d_name, "hutch-") && !strchr(entry->d_name, '.') &&
            !entry_is(listing, entry, DT_DIR))
            hold_existing(view, path_join(view->arena, folder, entry->d_name), own_reason);
}

static void hold_named(View *view)
{
    policy_each (value, view->policy, OPT_HOLD) {
        Resolved path;
        resolve_path(view->arena, value->text, &path);
        if (!view->workdir || !path_within(view->workdir, path.real))
            view_hold(view, &path, MOUNT_REPLACEABLE,
                      arena_printf(view->arena, "--hold %s", view_quote(view, value->text)));
    }
}

void held_add(View *view)
{
    hold_projects(view);
    hold_own_files(view);
    hold_named(view);
}
