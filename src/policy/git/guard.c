/*
 * Whatever is read here may be planted, so it only ever takes rights away. An earlier sandbox may
 * also have hidden a folder from this walk, by its mode or in a crowd: what cannot be looked into
 * becomes read-only as a whole.
 */
#include "policy/git/guard.h"

#include "base/io.h"
#include "base/path.h"
#include "policy/host.h"
#include "policy/inspect.h"

enum {
    MAX_ENTRIES = 4096, /* read from one folder */
    MAX_MENTIONS = 4 * GIT_MAX_SUBMODULES,
};

static const char hooks_reason[] = "git's hooks, which the host runs (see --allow-git-config)";
static const char config_reason[] =
    "git's configuration, which can name programs for the host to run (see --allow-git-config)";
static const char pointer_reason[] = "tells git where its configuration is";

typedef struct {
    View *view;
    Arena *arena;
    const GitScene *scene;
    bool allowed;    /* --allow-git-config: credentials are still masked, and .git stays put */
    Strings trees;   /* working trees to look at; it grows while they are looked at */
    Strings folders; /* git folders that are done */
    /* Counted apart, so that a crowded .gitmodules cannot push out what the configuration names. */
    size_t configured;
    size_t declared;
} Walk;

static bool is_writable(const Walk *walk, const char *real)
{
    const char *opened = walk->scene->opened;
    return view_is_writable(walk->view, real) || (opened && path_within(real, opened));
}

static bool is_exposed(const Walk *walk, const Resolved *path)
{
    for (size_t i = 0; i < path->link_count; i++)
        if (is_writable(walk, path->links[i].path))
            return true;
    return is_writable(walk, path->real);
}

static void freeze(Walk *walk, const char *path, const char *reason)
{
    View *view = walk->view;
    Resolved found;
    inspect_path(walk->view, path, &found);
    for (int n = 0; found.missing == EACCES && n < MAX_ENTRIES; n++)
        inspect_path(walk->view, path_parent(walk->arena, found.real), &found);
    if (!is_exposed(walk, &found))
        return;
    if (view->workdir && path_within(view->workdir, found.real)) {
        view_warn(view, "git takes hooks or settings from %s, which the workdir keeps writable",
                  view_quote(view, found.real));
        return;
    }
    view_guard(view, &found, MOUNT_READ, FROM_GUARD, reason);
    if (found.missing && is_writable(walk, found.real))
        view_watch(view, found.real);
}

static void protect(Walk *walk, const char *folder, const char *name, const char *reason)
{
    if (!walk->allowed)
        freeze(walk, path_join(walk->arena, folder, name), reason);
}

/* For a name that git itself may make and remove during a call. */
static void watch(Walk *walk, const char *folder, const char *name)
{
    if (!walk->allowed && is_writable(walk, folder) && !folder_has(folder, name))
        view_watch(walk->view, path_join(walk->arena, folder, name));
}

/* `gitdir` may be NULL. */
static void add_checkout(Walk *walk, const char *top, const char *gitdir)
{
    bool is_open = gitdir && is_writable(walk, gitdir);
    if (!walk->allowed)
        vec_push(&walk->view->checkouts,
                 (Checkout){top, is_open ? path_join(walk->arena, gitdir, "index") : NULL});
}

/* One that is missing is kept too: a command could make it, with a .git in it. */
static void note_tree(Walk *walk, const char *base, const char *path)
{
    if (!path || !*path)
        return;
    Resolved tree;
    inspect_path(walk->view, path_join(walk->arena, base, path), &tree);
    if (!is_writable(walk, tree.real))
        add_checkout(walk, tree.real, NULL);
    else if (tree.missing != EACCES && !strings_contain(&walk->trees, tree.real))
        vec_push(&walk->trees, tree.real);
}

static void add_tree(Walk *walk, const char *base, const char *path)
{
    if (walk->configured++ < MAX_MENTIONS)
        note_tree(walk, base, path);
}

/* A hook is often a link to a script that is kept in the working tree. */
static void protect_hooks(Walk *walk, const char *path)
{
    protect(walk, path, "", hooks_reason);
    Resolved hooks;
    if (walk->allowed || !inspect_path(walk->view, path, &hooks))
        return;
    AUTO_DIR DIR *listing = inspect_folder(hooks.real);
    const struct dirent *entry;
    size_t links = 0;
    for (size_t n = 0; listing && n < MAX_ENTRIES && (entry = host_next_entry(listing, path)); n++)
        if (entry_is(listing, entry, DT_LNK) && links++ < 64)
            protect(walk, hooks.real, entry->d_name, hooks_reason);
    /* Husky's hooks, in .husky/_, only start the scripts one folder up. */
    if (same(path_name(hooks.real), "_"))
        protect(walk, path_parent(walk->arena, hooks.real), "", hooks_reason);
}

/* Also under an includeIf that does not hold: switching the branch can make it hold. */
static void protect_named_programs(Walk *walk, const Config *config, const char *top)
{
    size_t named = 0;
    for (size_t i = 0; i < config->entries.count && named < CONFIG_MAX_FILES; i++) {
        const Setting *setting = &config->entries.items[i].setting;
        bool hooks = setting_is(setting, "core.hookspath");
        bool monitor =
            setting_is(setting, "core.fsmonitor") && setting->value && strchr(setting->value, '/');
        const char *path = hooks || monitor ? config_path(walk->view, setting->value, top) : NULL;
        named += path != NULL;
        if (path && hooks)
            protect_hooks(walk, path);
        else if (path)
            protect(walk, path, "", hooks_reason);
    }
}

static void protect_files(Walk *walk, const Config *config)
{
    for (size_t i = 0; i < config->files.count; i++) {
        const ConfigFile *file = &config->files.items[i];
        protect(walk, file->path, "", config_reason);
        Resolved path;
        if (file->scrubbed && !(walk->allowed && is_writable(walk, file->real)) &&
            inspect_path(walk->view, file->real, &path))
            view_stand_in(walk->view, &path, file->scrubbed,
                          "git's configuration, without its credentials");
    }
}

/* What every git folder has, the small one of a linked worktree too. */
static void protect_state(Walk *walk, const char *gitdir)
{
    protect(walk, gitdir, "commondir", pointer_reason);
    /* `git rebase --continue` runs its exec lines. */
    watch(walk, gitdir, "rebase-merge/git-rebase-todo");
}

/*
 * The folder of a worktree that is out of view is read-only. That also keeps `git worktree prune`,
 * to which the tree seems gone, from deleting it.
 */
static void protect_worktree(Walk *walk, const char *gitdir)
{
    const Repository *own = walk->scene->repo;
    const char *back = read_pointer(walk->view, path_join(walk->arena, gitdir, "gitdir"), "");
    const char *top = back ? path_clean(walk->arena, path_parent(walk->arena, back)) : NULL;
    bool is_own = own && own->gitdir && same(own->gitdir, gitdir);
    if (!is_own && !(top && is_writable(walk, top))) {
        freeze(walk, gitdir, "belongs to another worktree");
        return;
    }
    add_tree(walk, "/", top);
    protect_state(walk, gitdir);
    protect(walk, gitdir, "gitdir", pointer_reason);
    protect(walk, gitdir, "config.worktree", config_reason);
}

/* Adds the folders and links in a folder. Returns false if it may have missed some. */
static bool list_folders(Walk *walk, const char *folder, size_t limit, Strings *found)
{
    AUTO_DIR DIR *listing = inspect_folder(folder);
    if (!listing)
        return errno == ENOENT || errno == ENOTDIR;
    const struct dirent *entry;
    for (size_t n = 0; (entry = host_next_entry(listing, folder)); n++) {
        if (n >= MAX_ENTRIES)
            return false;
        if (!entry_is(listing, entry, DT_DIR) && !entry_is(listing, entry, DT_LNK))
            continue;
        if (found->count >= limit)
            return false;
        vec_push(found, path_join(walk->arena, folder, entry->d_name));
    }
    return !found->failed;
}

static void give_up_on(Walk *walk, const char *folder)
{
    if (walk->allowed || !is_writable(walk, folder))
        return;
    freeze(walk, folder, config_reason);
    view_warn(walk->view, "%s is read-only: it holds too many folders, or cannot be listed",
              view_quote(walk->view, folder));
}

static void protect_worktrees(Walk *walk, const char *common)
{
    const char *list = path_join(walk->arena, common, "worktrees");
    AUTO_VEC Strings folders = {0};
    if (!list_folders(walk, list, GIT_MAX_WORKTREES, &folders)) {
        give_up_on(walk, list);
        return;
    }
    vec_each (folder, &folders)
        protect_worktree(walk, *folder);
}

static void follow_config(Walk *walk, const Config *config, const char *gitdir, const char *top)
{
    const Entry *tree = config_find(config, "core.worktree");
    if (tree && tree->setting.value) {
        add_tree(walk, gitdir, tree->setting.value);
        if (!top)
            top = path_join(walk->arena, gitdir, tree->setting.value);
    }
    protect_files(walk, config);
    protect_named_programs(walk, config, top ? top : gitdir);
    protect_named_programs(walk, walk->scene->user, top ? top : gitdir);
    /* A submodule is named after its path, and unlike .gitmodules this file cannot be emptied. */
    for (size_t i = 0; top && i < config->entries.count; i++) {
        const Setting *setting = &config->entries.items[i].setting;
        if (same(setting->section, "submodule") && same(setting->name, "url"))
            add_tree(walk, top, setting->subsection);
    }
}

/* Returns whether this is the first visit. `top` may be NULL. */
static bool protect_git_folder(Walk *walk, const char *common, const char *top)
{
    if (strings_contain(&walk->folders, common))
        return false;
    vec_push(&walk->folders, common);
    const Repository *own = walk->scene->repo;
    AUTO_CONFIG Config config = {.scrub = true};
    bool is_own = walk->scene->local && own && same(own->common, common);
    if (!is_own) {
        config_load(walk->view, &config, path_join(walk->arena, common, "config"), NULL);
        config_load(walk->view, &config, path_join(walk->arena, common, "config.worktree"), NULL);
    } else if (!same(own->gitdir, common)) {
        protect(walk, common, "config.worktree", config_reason);
    }
    follow_config(walk, is_own ? walk->scene->local : &config, common, top);
    protect_hooks(walk, path_join(walk->arena, common, "hooks"));
    protect_state(walk, common);
    protect_worktrees(walk, common);
    return true;
}

static bool is_gits_own(const char *name)
{
    static const char *const names[] = {"objects", "refs",     "logs",     "hooks",    "info",
                                        "lfs",     "branches", "reftable", "rr-cache", "worktrees"};
    return is_one_of(name, names, COUNT(names));
}

/*
 * A submodule's name may hold slashes, so its folder lies at any depth. It is told by its config,
 * which no sandbox can remove. One can be planted further up, so the walk goes on below it.
 */
static void protect_modules(Walk *walk, const char *common)
{
    const char *modules = path_join(walk->arena, common, "modules");
    AUTO_VEC Strings queue = {0};
    bool complete = list_folders(walk, modules, GIT_MAX_SUBMODULES, &queue);
    for (size_t i = 0; complete && i < queue.count; i++) {
        const char *folder = queue.items[i];
        struct stat info;
        bool is_git = host_stat(path_join(walk->arena, folder, "config"), &info) == 0 &&
                      !S_ISDIR(info.st_mode);
        AUTO_VEC Strings below = {0};
        if (!list_folders(walk, folder, GIT_MAX_SUBMODULES, &below) || access(folder, X_OK) < 0)
            protect(walk, folder, "", config_reason);
        else if (is_git)
            protect_git_folder(walk, folder, NULL);
        vec_each (path, &below)
            if (!is_git || !is_gits_own(path_name(*path)))
                vec_push(&queue, *path);
        complete = queue.count <= 2 * (size_t)GIT_MAX_SUBMODULES && !queue.failed;
    }
    if (!complete)
        give_up_on(walk, modules);
}

static void protect_repository(Walk *walk, const char *common, const char *top)
{
    if (protect_git_folder(walk, common, top))
        protect_modules(walk, common);
}

/* The host's `git status` enters each of these, and trusts any .git that it finds there. */
static void add_submodule_trees(Walk *walk, const Repository *repo)
{
    const char *top = repo->top;
    const char *text =
        inspect_file(walk->view, path_join(walk->arena, top, ".gitmodules"), 256 * KIB);
    AUTO_VEC Settings settings = {0};
    if (text)
        settings_parse(walk->arena, text, &settings);
    vec_each (setting, &settings) {
        if (!same(setting->section, "submodule") || !same(setting->name, "path") ||
            walk->declared++ >= MAX_MENTIONS)
            continue;
        note_tree(walk, top, setting->value);
        /* `git submodule update --init` takes over a folder that it finds here, hooks and all. */
        if (repo->gitdir && setting->subsection && !strstr(setting->subsection, ".."))
            watch(walk, repo->gitdir,
                  arena_printf(walk->arena, "modules/%s/HEAD", setting->subsection));
    }
}

/* Even with --allow-git-config: without it, the tree would be a part of any repository around it.
 */
static void fix_in_place(Walk *walk, const char *top)
{
    const char *path = path_join(walk->arena, top, ".git");
    Resolved end;
    if (inspect_path(walk->view, path, &end) && S_ISDIR(end.info.st_mode))
        view_guard(walk->view, &end, MOUNT_PIN, FROM_GUARD, "the git folder cannot be swapped");
    else
        freeze(walk, path, pointer_reason);
}

static void protect_tree(Walk *walk, const Repository *repo)
{
    fix_in_place(walk, repo->top);
    /* Once .git is broken, git takes a tree with a HEAD in it for a bare repository. */
    watch(walk, repo->top, "HEAD");
    add_checkout(walk, repo->top, repo->gitdir);
    add_submodule_trees(walk, repo);
    if (repo->common && (is_writable(walk, repo->common) || view_shows(walk->view, repo->common)))
        protect_repository(walk, repo->common, repo->top);
}

/* `expected` is for a folder in which the host is likely to run git, repository or not. */
static void protect_folder(Walk *walk, const char *folder, bool expected)
{
    Repository repo;
    if (repository_at(walk->view, folder, &repo)) {
        protect_tree(walk, &repo);
    } else if (errno == EACCES) {
        protect(walk, folder, "", config_reason);
    } else if ((expected || ends_with(folder, ".git")) && is_git_folder(folder)) {
        protect_repository(walk, folder, NULL);
    } else if (expected) {
        watch(walk, folder, ".git");
        watch(walk, folder, "HEAD");
        add_checkout(walk, folder, NULL);
    }
}

void git_guard(View *view, const GitScene *scene)
{
    Walk walk = {.view = view, .arena = view->arena, .scene = scene};
    walk.allowed = policy_flag(view->policy, OPT_ALLOW_GIT_CONFIG);
    const char *top = scene->repo ? scene->repo->top : "";
    if (scene->repo)
        protect_tree(&walk, scene->repo);
    if (view->workdir && !same(view->workdir, top))
        protect_folder(&walk, view->workdir, true);
    vec_each (folder, &view->writable)
        if (!same(*folder, top) && !(view->workdir && same(*folder, view->workdir)))
            protect_folder(&walk, *folder, false);
    for (size_t i = 0; i < walk.trees.count; i++)
        if (!same(walk.trees.items[i], top))
            protect_folder(&walk, walk.trees.items[i], true);
    protect_files(&walk, scene->user);
    if (!walk.allowed && MAX(walk.configured, walk.declared) > MAX_MENTIONS)
        view_warn(view, "the repository names too many submodules for all of them to be protected");

    view->arena->failed |= walk.trees.failed || walk.folders.failed;
    vec_free(&walk.trees);
    vec_free(&walk.folders);
}
