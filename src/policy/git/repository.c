#include "policy/git/repository.h"

#include "base/path.h"
#include "policy/git/config.h"
#include "policy/host.h"
#include "policy/inspect.h"

bool is_git_folder(const char *real)
{
    return folder_has(real, "HEAD") && folder_has(real, "objects") && folder_has(real, "refs");
}

bool is_gits_own(const char *name)
{
    static const char *const names[] = {"objects", "refs",     "logs",     "hooks",    "info",
                                        "lfs",     "branches", "reftable", "rr-cache", "worktrees"};
    return is_one_of(name, names, COUNT(names));
}

const char *read_pointer(View *view, const char *file, const char *label)
{
    char *text = inspect_file(view, file, GIT_MAX_POINTER);
    if (!text || !starts_with(text, label))
        return NULL;
    text += strlen(label);
    /* Only the line's end is cut: a folder's name may end in a space, or hold a newline. */
    for (size_t end = strlen(text); end > 0 && strchr("\r\n", text[end - 1]); end--)
        text[end - 1] = '\0';
    return *text ? path_join(view->arena, path_parent(view->arena, file), text) : NULL;
}

static bool leads_to(View *view, const char *path, const char *real)
{
    Resolved end;
    return path && inspect_path(view, path, &end) && same(end.real, real) &&
           !view_is_steered(view, &end);
}

/* The common folder is taken from where the folder lies, since `commondir` could name any. */
static bool is_linked_worktree(View *view, Repository *repo)
{
    Arena *arena = view->arena;
    const char *list = path_parent(arena, repo->gitdir);
    const char *common = path_parent(arena, list);
    if (!same(path_name(list), "worktrees") || !is_git_folder(common))
        return false;
    repo->common = common;
    const char *back = read_pointer(view, path_join(arena, repo->gitdir, "gitdir"), "");
    repo->verified = back && same(path_name(back), ".git") &&
                     leads_to(view, path_parent(arena, back), repo->top);
    return true;
}

/* A submodule's folder names its tree in core.worktree. */
static bool names_tree(View *view, const Repository *repo)
{
    AUTO_CONFIG Config config = {0};
    config_load(view, &config, path_join(view->arena, repo->gitdir, "config"), NULL);
    config_load(view, &config, path_join(view->arena, repo->gitdir, "config.worktree"), NULL);
    const Entry *tree = config_find(&config, "core.worktree");
    return tree && tree->trusted && tree->setting.value &&
           leads_to(view, path_join(view->arena, repo->gitdir, tree->setting.value), repo->top);
}

static void follow_pointer(View *view, const char *path, Repository *repo)
{
    Resolved end;
    if (!inspect_path(view, path, &end))
        return;
    if (S_ISREG(end.info.st_mode)) {
        path = read_pointer(view, end.real, "gitdir: ");
        if (!path || !inspect_path(view, path, &end))
            return;
    }
    if (!S_ISDIR(end.info.st_mode))
        return;
    repo->gitdir = repo->common = end.real;
    if (!is_linked_worktree(view, repo))
        repo->verified = is_git_folder(repo->gitdir) && names_tree(view, repo);
    repo->verified &= !view_is_too_broad(view, repo->common);
}

bool repository_at(View *view, const char *top, Repository *out)
{
    const char *path = path_join(view->arena, top, ".git");
    struct stat info;
    if (host_lstat(path, &info) < 0)
        return false;
    if (S_ISDIR(info.st_mode)) {
        *out = (Repository){.top = top, .gitdir = path, .common = path, .verified = true};
    } else {
        *out = (Repository){.top = top, .is_pointer = true};
        follow_pointer(view, path, out);
    }
    return true;
}

/* As for git itself, a repository that a stranger made further up is not the user's. */
static bool has_known_owner(const View *view, const Repository *repo)
{
    struct stat git;
    struct stat workdir;
    return host_lstat(path_join(view->arena, repo->top, ".git"), &git) == 0 &&
           (git.st_uid == geteuid() ||
            (host_lstat(view->workdir, &workdir) == 0 && git.st_uid == workdir.st_uid));
}

/* A broken .git ends the search too, or breaking it would bring an outer repository into view. */
bool repository_around_workdir(View *view, Repository *out)
{
    if (repository_at(view, view->workdir, out))
        return true;
    for (const char *top = path_parent(view->arena, view->workdir);
         !same(top, "/") && !view_is_too_broad(view, top); top = path_parent(view->arena, top))
        if (repository_at(view, top, out))
            return has_known_owner(view, out) && (out->is_pointer || is_git_folder(out->gitdir));
    return false;
}
