/* Who could have written a path, and so how far what it says may be followed. */
#include "policy/toolchain/search.h"

static bool within_any(const char *path, const char *const *folders, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (path_within(path, folders[i]))
            return true;
    return false;
}

bool is_system(const char *path)
{
    static const char *const folders[] = {"/usr",   "/bin",   "/sbin",   "/lib",
                                          "/lib32", "/lib64", "/libx32", "/etc/alternatives"};
    return within_any(path, folders, COUNT(folders));
}

bool is_shared(const View *view, const char *prefix)
{
    return view_is_too_broad(view, prefix) || same(path_name(prefix), ".local");
}

bool is_shown_writable(const View *view, const char *real)
{
    return view_is_writable(view, real) && !view_is_writable(view, "/");
}

const char *project_of(const View *view, const char *real)
{
    if (is_system(real))
        return NULL;
    const char *beside_venv = NULL;
    for (const char *below = real, *folder = path_parent(view->arena, real);
         !same(folder, "/") && !view_is_too_broad(view, folder);
         below = folder, folder = path_parent(view->arena, folder)) {
        /* ~/.pyenv and ~/.nvm are checkouts too, but nobody's project. */
        if (*path_name(folder) != '.' && folder_has(folder, ".git"))
            return folder;
        if (same(path_name(below), ".venv"))
            beside_venv = folder;
    }
    /* A workdir that is read-only now may have been writable before. */
    return !beside_venv && view->workdir && path_within(real, view->workdir) ? view->workdir
                                                                             : beside_venv;
}

/* Nothing records where earlier sandboxes ran, but any project may have been a workdir. */
bool may_be_planted(const View *view, const char *real)
{
    return view_is_writable(view, real) || project_of(view, real);
}

bool may_be_steered(const View *view, const Resolved *path)
{
    for (size_t i = 0; i < path->link_count; i++)
        if (may_be_planted(view, path->links[i].path))
            return true;
    return false;
}

static bool is_special(const char *path)
{
    static const char *const folders[] = {"/proc", "/sys", "/dev"};
    return within_any(path, folders, COUNT(folders)) && !path_within(path, "/dev/shm");
}

bool resolve_ordinary(const View *view, const char *path, Resolved *out)
{
    if (*path != '/' || !inspect_path(view, path, out) || is_special(out->real))
        return false;
    for (size_t i = 0; i < out->link_count; i++)
        if (is_special(out->links[i].path))
            return false;
    return true;
}
