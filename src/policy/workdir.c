/* Which folder a sandbox starts in. */
#include "base/path.h"
#include "policy/beside.h"
#include "policy/compile.h"
#include "policy/host.h"

static bool is_guarded(const View *view, const char *real)
{
    vec_each (guard, &view->guards)
        if (guard->kind == MOUNT_HIDE && path_within(real, guard->path))
            return true;
    vec_each (path, &view->credentials)
        if (path_within(real, *path))
            return true;
    return false;
}

static int use_named(View *view, const char *named, Error *err)
{
    Resolved path;
    if (resolve_path(view->arena, named, &path) && S_ISDIR(path.info.st_mode)) {
        view->workdir = path.real;
        return 0;
    }
    errno = path.missing ?: ENOTDIR;
    return fail_errno_as(err, "policy", "use --workdir %s", view_quote(view, named));
}

/* "." in a client's global settings means the home whenever the client is started there. */
static int check_home_is_meant(View *view, Error *err)
{
    policy_each (value, view->policy, OPT_WORKDIR) {
        if (!value->is_relative || !path_within(view->home, view->workdir))
            continue;
        const char *folder = view_quote(view, view->workdir);
        fail(err, "policy", "--workdir is a relative path that leads to %s, which %s your home",
             folder, same(view->home, view->workdir) ? "is" : "holds");
        return with_fix(err, "start in a project's folder, or name it in full: --workdir %s",
                        folder);
    }
    return 0;
}

static void use_current(View *view, const char **passed_over)
{
    AUTO_FREE char *current = getcwd(NULL, 0);
    if (!current)
        host_note_failure(".");
    if (!current || *current != '/')
        view_warn(view, "the current folder is gone, so the command starts in an empty read-only "
                        "one; --workdir names another");
    else if (view_is_no_project(view, current) || is_guarded(view, current))
        *passed_over = arena_copy(view->arena, current);
    else
        view->workdir = arena_copy(view->arena, current);
    /* In the private home, what the command writes to its current folder would be lost unseen. */
    if (!view->workdir)
        system_add_default(view, view_tmpfs(view, NO_WORKDIR, 0555, FROM_DEFAULT),
                           "an empty folder to start in");
}

int workdir_choose(View *view, const PlanContext *context, const char **passed_over, Error *err)
{
    const char *named = policy_text(view->policy, OPT_WORKDIR);
    bool starts_in_image = view->image && !policy_flag(view->policy, OPT_COW);
    if (!named && (context->without_workdir || starts_in_image))
        return 0;
    if (!named && !context->workdir)
        use_current(view, passed_over);
    else if (use_named(view, named ?: context->workdir, err) < 0 ||
             check_home_is_meant(view, err) < 0)
        return -1;

    if (!view->workdir && policy_flag(view->policy, OPT_COW)) {
        fail(err, "policy", "--cow needs a workdir, and %s is not shown unasked",
             *passed_over ? view_quote(view, *passed_over) : "the current folder");
        return with_fix(err, "start in a project's folder, or name one with --workdir");
    }
    if (!view->workdir)
        return 0;

    const char *place = policy_text(view->policy, OPT_WORKDIR_AT);
    view->workdir_at = place                        ? path_clean(view->arena, place)
                       : !named && context->workdir ? "/workspace"
                                                    : view->workdir;
    if (place && same(view->workdir_at, "/")) {
        fail(err, "policy", "--workdir-at / would leave no room for the system");
        return with_fix(err, "choose a place like /workspace");
    }
    return 0;
}
