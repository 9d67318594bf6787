#include "policy/profile/guard.h"

#include "base/path.h"
#include "policy/held.h"
#include "policy/host.h"
#include "policy/inspect.h"
#include "policy/profile/profile.h"

static const char reason[] = "no sandbox may change a profile";

static void guard(View *view, const Resolved *path, unsigned flags)
{
    if (!view_is_writable(view, path->real) && !view_is_steered(view, path))
        return;
    /* Nothing can be mounted on a missing name, but the monitor moves a new held one aside. */
    if (path->missing)
        view_hold(view, path, flags, reason);
    else
        view_guard(view, path, MOUNT_READ, FROM_GUARD, reason);
}

void profiles_guard(View *view)
{
    const char *named = profiles_folder(view->arena, view->environment);
    Resolved folder;
    if (!named || view->writable.count == 0)
        return;
    bool exists = inspect_path(view, named, &folder);
    guard(view, &folder, MOUNT_IS_FOLDER);

    /* Managers of dotfiles link each file into a repository, in which agents work too. */
    AUTO_DIR DIR *listing = exists ? inspect_folder(folder.real) : NULL;
    for (const struct dirent *entry; listing && (entry = host_next_entry(listing, folder.real));) {
        Resolved file;
        if (!entry_is(listing, entry, DT_LNK) || !ends_with(entry->d_name, ".json"))
            continue;
        resolve_below(view->arena, folder.real, entry->d_name, &file);
        guard(view, &file, 0);
    }
}
