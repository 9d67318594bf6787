/* Who called, and where their home and hutch's state are. */
#include "base/path.h"
#include "os/accounts.h"
#include "policy/compile.h"
#include "policy/host.h"
#include "policy/image/image.h"
#include "policy/variable.h"
#include "wire/inside_ids.h"

enum {
    RECORD_SIZE = 16 * 1024 /* for one entry of the user or group database */
};

static const char *absolute(const char *path)
{
    return path && *path == '/' ? path : NULL;
}

static void read_passwd(Arena *arena, Caller *caller)
{
    char record[RECORD_SIZE];
    struct passwd entry;
    if (!account_find_user(geteuid(), &entry, record, sizeof record)) {
        host_note_failure("/etc/passwd");
        return;
    }
    caller->name = arena_copy(arena, entry.pw_name);
    if (absolute(entry.pw_dir))
        caller->passwd_home = arena_copy(arena, entry.pw_dir);
    if (absolute(entry.pw_shell))
        caller->passwd_shell = arena_copy(arena, entry.pw_shell);
}

static const char *group_name(Arena *arena, const Caller *caller)
{
    char record[RECORD_SIZE];
    struct group entry;
    bool found =
        account_find_group(caller->gid, !caller->passwd_home, &entry, record, sizeof record);
    return found ? arena_copy(arena, entry.gr_name) : NULL;
}

const char *state_folder(Arena *arena, const char *const *environment)
{
    const char *chosen = variable_find(environment, "HUTCH_STATE_DIR");
    if (chosen && *chosen) {
        AUTO_FREE char *current = absolute(chosen) ? NULL : getcwd(NULL, 0);
        if (!current && !absolute(chosen))
            host_note_failure(".");
        return path_join(arena, current ?: "/", chosen);
    }
    const char *shared = absolute(variable_find(environment, "XDG_STATE_HOME"));
    if (shared)
        return path_join(arena, shared, "hutch");
    Caller caller = {.home = absolute(variable_find(environment, "HOME"))};
    if (!caller.home)
        read_passwd(arena, &caller);
    return path_join(arena, caller.home ?: caller.passwd_home ?: "/", ".local/state/hutch");
}

/* System accounts have homes like /, /usr/sbin and /dev/null, which must not be covered. */
static bool can_be_covered(const Resolved *home)
{
    static const char *const needed[] = {
        "/bin",      "/sbin",    "/lib", "/etc",  "/usr/bin",
        "/usr/sbin", "/usr/lib", "/dev", "/proc", "/sys",
    };
    for (size_t at = 0; at < COUNT(needed); at++)
        if (path_within(needed[at], home->real) || path_within(home->real, needed[at]))
            return false;
    return home->missing ? !path_within(home->real, "/usr") : S_ISDIR(home->info.st_mode);
}

void caller_identify(View *view, Caller *caller)
{
    *caller = (Caller){.uid = geteuid(), .gid = getegid(), .name = "user"};
    read_passwd(view->arena, caller);
    caller->group = caller->uid == 0 ? "root" : group_name(view->arena, caller) ?: caller->name;
    if (caller->uid == 0)
        caller->uid = caller->gid = policy_flag(view->policy, OPT_ALLOW_NESTING) ? NESTING_ID : 0;
    caller->home = absolute(variable_find(view->environment, "HOME")) ?: caller->passwd_home ?: "/";

    Resolved home;
    resolve_path(view->arena, caller->home, &home);
    view->home = caller->private_home = home.real;
    if (view->image)
        caller->home = caller->private_home = IMAGE_HOME;
    else if (can_be_covered(&home))
        view_show_links(view, &home, FROM_DEFAULT, "the way to the home");
    else
        caller->home = caller->private_home = "/home/user";

    Resolved state;
    resolve_path(view->arena, state_folder(view->arena, view->environment), &state);
    view->state = caller->state = state.real;
    view_guard(view, &state, MOUNT_HIDE, FROM_GUARD, "hutch's own state");
}
