/* Turning what the search found into rules. */
#include "policy/toolchain/search.h"

void show_links(Search *search, const Resolved *path, const char *reason)
{
    View *view = search->view;
    for (size_t i = 0; i < path->link_count; i++) {
        if (!is_system(path->links[i].path)) {
            view_show_links(view, path, FROM_TOOLCHAIN, reason);
            break;
        }
    }
    if (view->workdir && path_within(path->real, view->workdir))
        view_forward(view, view->workdir, view->workdir_at);
}

/* Search paths may lead into a toolchain, whichever rule shows it. */
static void note_found(Search *search, const char *real)
{
    if (!is_shown_writable(search->view, real) && !view_is_too_broad(search->view, real))
        vec_push(&search->found, real);
}

static bool is_visible(const Search *search, const char *real)
{
    return is_system(real) || is_shown_writable(search->view, real) ||
           view_shows(search->view, real);
}

void show_path(Search *search, const Resolved *path, const char *reason)
{
    note_found(search, path->real);
    if (is_visible(search, path->real))
        show_links(search, path, reason);
    else if (!view_is_too_broad(search->view, path->real))
        view_show(search->view, path, MOUNT_READ, FROM_TOOLCHAIN, reason);
}

void show_parts(Search *search, const char *folder, const char *parts, const char *reason)
{
    for (const char *name; (name = next_word(search->arena, &parts, ' '));) {
        Resolved part;
        if (!folder_has(folder, name) ||
            !resolve_ordinary(search->view, path_join(search->arena, folder, name), &part))
            continue;
        /* Even a link that stays in the folder could lead to one of the parts left out. */
        if (!may_be_steered(search->view, &part) || is_visible(search, part.real))
            show_path(search, &part, reason);
    }
}

void show_programs(Search *search, const Resolved *folder)
{
    show_path(search, folder, "a folder of programs");
    const char *prefix = path_parent(search->arena, folder->real);
    if (same(path_name(folder->real), "bin") && !is_system(prefix) &&
        !is_shared(search->view, prefix))
        show_parts(search, prefix, USUAL_PARTS, "beside a folder of programs");
}

static bool may_show_whole(const View *view, const char *prefix, const Kind *kind, bool trusted)
{
    if (kind->extent == EXTENT_PARTS || is_shared(view, prefix))
        return false;
    if (kind->extent == EXTENT_WHOLE)
        return trusted || !folder_has(prefix, ".git");
    return (trusted || kind_is_managed(prefix)) && !folder_has(prefix, ".git");
}

void show_toolchain(Search *search, const char *prefix, const Kind *kind, bool trusted)
{
    View *view = search->view;
    if (is_visible(search, prefix)) {
        note_found(search, prefix);
        return;
    }
    Resolved whole;
    if (!may_show_whole(view, prefix, kind, trusted)) {
        /* In ~/.local, share is where applications keep their data. */
        const char *parts = kind->parts ? kind->parts : USUAL_PARTS;
        for (const char *name; (name = next_word(search->arena, &parts, ' '));)
            if (!same(name, "share") || !is_shared(view, prefix))
                show_parts(search, prefix, name, kind->reason);
    } else if (inspect_path(search->view, prefix, &whole) && whole.link_count == 0) {
        show_path(search, &whole, kind->reason);
    }
    mask_secrets(search, prefix, kind->secrets);
}

/* A file is replaced and not hidden, because most tools give up on settings they cannot read. */
static void mask(Search *search, const char *folder, const char *path, const char *stand_in)
{
    static const char reason[] = "may hold credentials";
    Resolved secret;
    if (!inspect_path(search->view, path, &secret) || !path_within(secret.real, folder) ||
        is_shown_writable(search->view, secret.real))
        return;
    if (S_ISREG(secret.info.st_mode))
        view_stand_in(search->view, &secret, stand_in, reason);
    else
        view_guard(search->view, &secret, MOUNT_HIDE, FROM_GUARD, reason);
}

void mask_secrets(Search *search, const char *folder, const Secret *secrets)
{
    for (const Secret *secret = secrets; secret && secret->pattern; secret++) {
        AUTO_VEC Strings found = {0};
        pattern_expand(search->arena, folder, secret->pattern, &found);
        vec_each (path, &found)
            mask(search, folder, *path, secret->stand_in);
        search->arena->failed |= found.failed;
    }
}
