/*
 * Whatever is read here may be planted, so it only ever takes rights away. An earlier sandbox may
 * also have hidden a folder from this walk, by its mode or in a crowd: what cannot be looked into
 * becomes read-only as a whole.
 */
#include "policy/git/guard.h"

#include "base/path.h"
#include "policy/git/made_inside.h"
#include "policy/held.h"
#include "policy/host.h"
#include "policy/inspect.h"

enum {
    MAX_ENTRIES = 4096, /* read from one folder */
    MAX_MENTIONS = 4 * GIT_MAX_SUBMODULES,

    READ_ONLY = 0,
    HELD_FILE = MOUNT_HELD | MOUNT_REPLACEABLE,
    HELD_FOLDER = MOUNT_HELD | MOUNT_IS_FOLDER,
    HELD_CONFIG = MOUNT_HELD | MOUNT_GIT_CONFIG,
};

static const char hooks_reason[] = "git's hooks, which the host runs (see --allow-git-config)";
static const char config_reason[] =
    "git's configuration, which can name programs for the host to run (see --allow-git-config)";
static const char masked_reason[] = "git's configuration, without its credentials";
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

/* With MOUNT_HELD among the flags the path is held, and else it is read-only. */
static void guard(Walk *walk, const char *path, unsigned flags, const char *reason)
{
    View *view = walk->view;
    Resolved found;
    inspect_path(view, path, &found);
    for (int n = 0; found.missing == EACCES && n < MAX_ENTRIES; n++) {
        inspect_path(view, path_parent(walk->arena, found.real), &found);
        flags = 0;
    }
    if (!is_exposed(walk, &found))
        return;
    if (view->workdir && path_within(view->workdir, found.real))
        view_warn(view, "git takes hooks or settings from %s, which the workdir keeps writable",
                  view_quote(view, found.real));
    else if (flags & MOUNT_HELD)
        view_hold(view, &found, flags, reason);
    else
        view_guard(view, &found, MOUNT_READ, FROM_GUARD, reason);
}

static void protect(Walk *walk, const char *folder, const char *name, unsigned flags,
                    const char *reason)
{
    if (!walk->allowed)
        guard(walk, path_join(walk->arena, folder, name), flags, reason);
}

/* For a git folder's own names. The monitor looks out for those that are missing. */
static void protect_existing(Walk *walk, const char *gitdir, const char *name, unsigned flags,
                             const char *reason)
{
    if (folder_has(gitdir, name) || errno == EACCES)
        protect(walk, gitdir, name, flags, reason);
}

static void add_checkout(Walk *walk, Checkout checkout)
{
    if (!is_writable(walk, checkout.gitdir))
        return;
    vec_each (known, &walk->view->checkouts)
        if (same(known->gitdir, checkout.gitdir)) {
            known->top = known->top ?: checkout.top;
            return;
        }
    vec_push(&walk->view->checkouts, checkout);
}

static void note_tree(Walk *walk, const char *base, const char *path)
{
    Resolved tree;
    if (path && *path && inspect_path(walk->view, path_join(walk->arena, base, path), &tree) &&
        is_writable(walk, tree.real) && !strings_contain(&walk->trees, tree.real))
        vec_push(&walk->trees, tree.real);
}

static void add_tree(Walk *walk, const char *base, const char *path)
{
    if (walk->configured++ < MAX_MENTIONS)
        note_tree(walk, base, path);
}

/* A hook is often a link to a script that is kept in the working tree. */
static void protect_hooks(Walk *walk, const char *path, bool in_git_folder)
{
    Resolved hooks;
    bool exists = inspect_path(walk->view, path, &hooks);
    if (walk->allowed || (in_git_folder && hooks.missing == ENOENT && hooks.link_count == 0))
        return;
    AUTO_DIR DIR *listing = exists ? inspect_folder(hooks.real) : NULL;
    bool only_samples = listing && in_git_folder && hooks.link_count == 0;
    const struct dirent *entry;
    size_t links = 0;
    for (size_t n = 0; listing && (entry = host_next_entry(listing, path)); n++) {
        only_samples &= n < MAX_ENTRIES && ends_with(entry->d_name, ".sample");
        if (n == MAX_ENTRIES)
            break;
        if (entry_is(listing, entry, DT_LNK) && links++ < 64)
            protect(walk, hooks.real, entry->d_name, HELD_FILE, hooks_reason);
    }
    protect(walk, path, "", HELD_FOLDER | (only_samples ? MOUNT_STARTS_EMPTY : 0), hooks_reason);
    /* Husky's hooks, in .husky/_, only start the scripts one folder up. */
    if (same(path_name(hooks.real), "_"))
        protect(walk, path_parent(walk->arena, hooks.real), "", HELD_FOLDER, hooks_reason);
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
            protect_hooks(walk, path, false);
        else if (path)
            protect(walk, path, "", HELD_FILE, hooks_reason);
    }
}

/* Whether it is a repository's own file, as opposed to the user's or an included one. */
static bool is_repositorys(const Walk *walk, const char *path)
{
    const char *name = path_name(path);
    return (same(name, "config") || same(name, "config.worktree")) &&
           folder_has(path_parent(walk->arena, path), "HEAD");
}

/* A masked copy can be held too: only what the command changes in it is merged back. */
static void mask(Walk *walk, const ConfigFile *file, unsigned flags)
{
    View *view = walk->view;
    Resolved path;
    size_t before = view->guards.count;
    if (!(walk->allowed && is_writable(walk, file->real)) && inspect_path(view, file->real, &path))
        view_stand_in(view, &path, file->scrubbed, masked_reason);
    if (flags == HELD_CONFIG && view->guards.count > before)
        view->guards.items[view->guards.count - 1].flags |= flags;
}

static void protect_files(Walk *walk, const Config *config)
{
    vec_each (file, &config->files) {
        bool is_own = is_repositorys(walk, file->path);
        if (is_own)
            protect_existing(walk, path_parent(walk->arena, file->path), path_name(file->path),
                             HELD_CONFIG, config_reason);
        else
            protect(walk, file->path, "", HELD_FILE, config_reason);
        if (file->scrubbed)
            mask(walk, file, is_own ? HELD_CONFIG : READ_ONLY);
    }
}

/*
 * To `git worktree prune`, a tree that is out of view seems gone, so its folder is read-only.
 * `git gc` fails on a reflog that it cannot lock, so that is hidden.
 */
static void protect_unseen_worktree(Walk *walk, const char *gitdir)
{
    static const char reason[] = "belongs to another worktree";
    guard(walk, gitdir, READ_ONLY, reason);
    Resolved logs;
    if (is_writable(walk, gitdir) && resolve_below(walk->arena, gitdir, "logs", &logs) &&
        logs.link_count == 0)
        view_guard(walk->view, &logs, MOUNT_HIDE, FROM_GUARD, reason);
}

/*
 * Nothing is mounted on a worktree that a command could remove, or that is gone already, since a
 * mount point cannot be deleted. The monitor checks its few files where they lie.
 */
static void protect_worktree(Walk *walk, const char *common, const char *gitdir)
{
    const Repository *own = walk->scene->repo;
    const char *back = read_pointer(walk->view, path_join(walk->arena, gitdir, "gitdir"), "");
    const char *top = back ? path_clean(walk->arena, path_parent(walk->arena, back)) : NULL;
    if (own && own->gitdir && same(own->gitdir, gitdir)) {
        protect(walk, gitdir, "commondir", READ_ONLY, pointer_reason);
        protect(walk, gitdir, "gitdir", READ_ONLY, pointer_reason);
    } else if (top && is_writable(walk, top)) {
        add_checkout(walk, (Checkout){top, gitdir, common});
    } else if (folder_has(gitdir, "locked") ||
               (top && (folder_has(top, ".git") || errno != ENOENT))) {
        protect_unseen_worktree(walk, gitdir);
    }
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
    guard(walk, folder, READ_ONLY, config_reason);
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
        protect_worktree(walk, common, *folder);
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
        protect_existing(walk, common, "config.worktree", HELD_CONFIG, config_reason);
    }
    follow_config(walk, is_own ? walk->scene->local : &config, common, top);
    protect_hooks(walk, path_join(walk->arena, common, "hooks"), true);
    protect_existing(walk, common, "commondir", READ_ONLY, pointer_reason);
    add_checkout(walk, (Checkout){NULL, common, common});
    protect_worktrees(walk, common);
    return true;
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
            protect(walk, folder, "", READ_ONLY, config_reason);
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
    vec_each (setting, &settings)
        if (same(setting->section, "submodule") && same(setting->name, "path") &&
            walk->declared++ < MAX_MENTIONS)
            note_tree(walk, top, setting->value);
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
        guard(walk, path, READ_ONLY, pointer_reason);
}

/*
 * A mount point cannot be deleted. So what git or a command should be able to remove gets none, and
 * the monitor checks it where it lies: a worktree, a submodule's tree, and a command's own clone.
 */
static void protect_tree(Walk *walk, const Repository *repo, bool is_nested)
{
    Checkout checkout = {repo->top, repo->gitdir, repo->common};
    checkout.is_made_inside =
        is_nested && !repo->is_pointer && is_writable(walk, repo->top) &&
        repository_is_made_inside(walk->arena, walk->view->state, repo->gitdir);
    if (repo->gitdir)
        add_checkout(walk, checkout);
    if (checkout.is_made_inside)
        return;
    if (!is_nested || !repo->is_pointer || !repo->gitdir || !is_writable(walk, repo->gitdir))
        fix_in_place(walk, repo->top);
    add_submodule_trees(walk, repo);
    bool is_worktree = is_nested && repo->gitdir && !same(repo->gitdir, repo->common);
    if (repo->common && (is_writable(walk, repo->common) || view_shows(walk->view, repo->common)))
        protect_repository(walk, repo->common, is_worktree ? NULL : repo->top);
}

/* `expected` is for a folder in which the host is likely to run git, repository or not. */
static void protect_folder(Walk *walk, const char *folder, bool expected)
{
    Repository repo;
    if (repository_at(walk->view, folder, &repo))
        protect_tree(walk, &repo, strings_contain(&walk->trees, folder));
    else if (errno == EACCES)
        protect(walk, folder, "", READ_ONLY, config_reason);
    else if ((expected || ends_with(folder, ".git")) && is_git_folder(folder))
        protect_repository(walk, folder, NULL);
}

void git_guard(View *view, const GitScene *scene)
{
    Walk walk = {.view = view, .arena = view->arena, .scene = scene};
    walk.allowed = policy_flag(view->policy, OPT_ALLOW_GIT_CONFIG);
    const char *top = scene->repo ? scene->repo->top : "";
    if (scene->repo)
        protect_tree(&walk, scene->repo, false);
    if (view->workdir && !same(view->workdir, top))
        protect_folder(&walk, view->workdir, true);
    vec_each (folder, &view->writable)
        if (!same(*folder, top) && !(view->workdir && same(*folder, view->workdir)))
            protect_folder(&walk, *folder, false);
    /* Also the read-only ones, whose configurations can hold credentials. */
    vec_each (folder, &view->repositories)
        if (!strings_contain(&walk.trees, *folder))
            vec_push(&walk.trees, *folder);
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
