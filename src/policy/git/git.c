/* Showing the parts of the workdir's repository that lie outside the workdir. */
#include "policy/git/git.h"

#include "base/path.h"
#include "policy/git/guard.h"
#include "policy/git/identity.h"
#include "policy/inspect.h"

static void show(View *view, const char *real, const char *inside, MountKind kind,
                 const char *reason)
{
    Resolved folder;
    size_t added = view->rules.count;
    if (inspect_path(view, real, &folder) && folder.link_count == 0)
        view_show(view, &folder, kind, FROM_GIT, reason);
    if (view->rules.count > added)
        view->rules.items[added].target = inside;
}

/* Where the top of the tree must be for git to find it from the workdir; NULL if nowhere. */
static const char *place_of_top(View *view, const char *top)
{
    if (same(view->workdir, view->workdir_at))
        return top;
    const char *tail = view->workdir + strlen(top);
    if (!*tail)
        return view->workdir_at;
    size_t length = strlen(view->workdir_at);
    if (ends_with(view->workdir_at, tail) && length > strlen(tail)) {
        const char *place = arena_slice(view->arena, view->workdir_at, length - strlen(tail));
        if (!view_is_too_broad(view, place) && !path_within(place, "/usr"))
            return place;
    }
    view_warn(view,
              "git will not find the repository above the workdir; for that, use "
              "--workdir-at %s",
              view_quote(view, arena_printf(view->arena, "/workspace%s", tail)));
    return NULL;
}

/* The pointer may be relative, or pass links that are not shown; inside it goes straight there. */
static void rewrite_pointer(View *view, const Repository *repo, bool moved)
{
    const char *file = path_join(view->arena, repo->top, ".git");
    const char *path = read_pointer(view, file, "gitdir: ");
    Resolved way;
    Resolved pointer;
    if (path && !same(path, repo->gitdir) && inspect_path(view, path, &way) &&
        (moved || way.link_count > 0) && inspect_path(view, file, &pointer))
        view_stand_in(view, &pointer, arena_printf(view->arena, "gitdir: %s\n", repo->gitdir),
                      "tells git where its folder is");
}

/* The list of borrowed objects is writable inside, so it is never followed. */
static void check_alternates(View *view, const char *common)
{
    const char *objects = path_join(view->arena, common, "objects");
    char *text =
        inspect_file(view, path_join(view->arena, objects, "info/alternates"), GIT_MAX_POINTER);
    for (const char *line; (line = next_line(&text));) {
        Resolved store;
        if (inspect_path(view, path_join(view->arena, objects, line), &store) &&
            same(path_name(store.real), "objects") && !view_shows(view, store.real)) {
            view_warn(view, "the repository borrows objects; if that is your doing, add --read %s",
                      view_quote(view, store.real));
            return;
        }
    }
}

static bool may_be_shown(View *view, const Repository *repo)
{
    if (repo->verified || !repo->gitdir || view_shows(view, repo->common))
        return repo->gitdir != NULL;
    if (is_git_folder(repo->common))
        view_warn(view,
                  "%s/.git leads to a repository that does not name this folder in turn, so that "
                  "is not shown; if it is yours, add --write %s",
                  view_quote(view, repo->top), view_quote(view, repo->common));
    return false;
}

static bool is_workdir_read_only(const View *view)
{
    vec_each (rule, &view->rules)
        if (rule->origin == FROM_USER && same(rule->target, view->workdir_at))
            return rule->kind == MOUNT_READ;
    return false;
}

/* Returns whether git will find the repository. */
static bool show_repository(View *view, const Repository *repo, GitScene *scene)
{
    const char *top_at = may_be_shown(view, repo) ? place_of_top(view, repo->top) : NULL;
    if (!top_at)
        return false;
    view->git.top = repo->top;
    view->git.top_at = top_at;
    bool moved = !same(top_at, repo->top);
    if (!same(repo->top, view->workdir) && (moved || !view_shows(view, repo->top)))
        show(view, repo->top, top_at, MOUNT_READ, "the repository around the workdir");

    if (repo->verified && !path_within(repo->common, view->workdir)) {
        bool writable = !is_workdir_read_only(view);
        const char *inside = path_within(repo->common, repo->top)
                                 ? path_move(view->arena, repo->common, repo->top, top_at)
                                 : repo->common;
        show(view, repo->common, inside, writable ? MOUNT_WRITE : MOUNT_READ,
             "the workdir's git folder");
        scene->opened = writable ? repo->common : NULL;
    }
    if (repo->is_pointer)
        rewrite_pointer(view, repo, moved);
    if (moved && (repo->is_pointer || folder_has(repo->common, "worktrees")))
        view_forward(view, repo->top, top_at);
    check_alternates(view, repo->common);
    return true;
}

void git_add(View *view)
{
    AUTO_CONFIG Config local = {.scrub = true};
    AUTO_CONFIG Config user = {.scrub = true};
    GitScene scene = {.user = &user};
    Repository repo;
    IncludeContext around = {.local = &local};

    if (view->workdir && repository_around_workdir(view, &repo)) {
        scene.repo = &repo;
        if (show_repository(view, &repo, &scene)) {
            scene.local = &local;
            around.gitdir = repo.gitdir;
            config_load(view, &local, path_join(view->arena, repo.common, "config"), NULL);
            config_load(view, &local, path_join(view->arena, repo.gitdir, "config.worktree"), NULL);
        }
    }
    config_load_user(view, &user, scene.local ? &around : NULL);
    if (view->workdir || !view->image)
        identity_add(view, &user, scene.local);
    git_guard(view, &scene);
}
