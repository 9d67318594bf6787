/* --python: making `python3` mean one interpreter inside. */
#include "base/path.h"
#include "policy/compile.h"
#include "policy/look.h"
#include "policy/toolchain/toolchain.h"

#define OWN_PROGRAMS "/run/hutch/bin"

/* The last component stays as it is: a venv's interpreter is a link that must not be followed. */
static const char *place_of(View *view, const char *python)
{
    Resolved folder;
    resolve_path(view->arena, path_parent(view->arena, python), &folder);
    return path_join(view->arena, view_place(view, folder.real), path_name(python));
}

static void add_alias(View *view, const char *name, const char *place)
{
    view_add(view, (Mount){.kind = MOUNT_LINK,
                           .target = path_join(view->arena, OWN_PROGRAMS, name),
                           .source = place,
                           .origin = FROM_DEFAULT,
                           .reason = "--python"});
}

int interpreter_add(View *view, Error *err)
{
    const char *python = policy_text(view->policy, OPT_PYTHON);
    if (!python)
        return 0;
    Resolved chosen;
    if (!resolve_path(view->arena, python, &chosen) || !S_ISREG(chosen.info.st_mode) ||
        access(python, X_OK) < 0) {
        errno = chosen.missing ?: S_ISDIR(chosen.info.st_mode) ? EISDIR : EACCES;
        fail_errno_as(err, "policy", "use --python %s", view_quote(view, python));
        return with_fix(err, "give the interpreter's path, like .venv/bin/python");
    }
    view->program = python;
    toolchains_add(view);

    const char *place = place_of(view, python);
    view->python_folders = path_parent(view->arena, place);
    Resolved sibling;
    resolve_path(view->arena, path_join(view->arena, path_parent(view->arena, python), "python3"),
                 &sibling);
    if (!same(sibling.real, chosen.real)) {
        add_alias(view, "python3", place);
        add_alias(view, "python", place);
        view->python_folders = arena_printf(view->arena, OWN_PROGRAMS ":%s", view->python_folders);
    }
    return 0;
}

int interpreter_check(View *view, const Plan *plan, Error *err)
{
    const char *python = policy_text(view->policy, OPT_PYTHON);
    if (!python)
        return 0;
    Sight sight;
    look_inside(view->arena, &plan->mounts, place_of(view, python), &sight);
    if (sight.kind == SIGHT_FOUND && sight.host)
        return 0;
    fail(err, "policy", "--python %s is not part of a toolchain that hutch may show",
         view_quote(view, python));
    return with_fix(err, "add --read with the folder that it is installed in");
}
