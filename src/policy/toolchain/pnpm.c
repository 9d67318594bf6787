/*
 * pnpm refuses to change a node_modules that was installed from another store. Left to itself it
 * would choose another inside, since it cannot link from the private home into the project.
 */
#include <fnmatch.h>

#include "base/io.h"
#include "policy/toolchain/cache_parts.h"

enum {
    MAX_RECORD_SIZE = 4 * MIB
};

/* The store's folder for one format, such as .../store/v10, as node_modules records it; or NULL. */
static const char *recorded_store(Caches *caches)
{
    View *view = caches->view;
    const char *project = path_parent(view->arena, tool_evidence(view, TOOL_PNPM));
    const char *text = inspect_file(
        view, path_join(view->arena, project, "node_modules/.modules.yaml"), MAX_RECORD_SIZE);
    /* The file is YAML up to pnpm 10, and JSON since. */
    const char *at = text ? strstr(text, "\nstoreDir:") ?: strstr(text, "\"storeDir\":") : NULL;
    if (!at)
        return NULL;
    at = strchr(at, ':') + 1;
    at += strspn(at, " '\"");
    const char *path = arena_slice(view->arena, at, strcspn(at, "'\"\r\n"));
    return *path == '/' ? path_clean(view->arena, path) : NULL;
}

/* Files are kept in folders that are named by the first byte of their hash. */
static bool has_hashed_files(Arena *arena, const char *store)
{
    AUTO_DIR DIR *listing = inspect_folder(path_join(arena, store, "files"));
    const struct dirent *entry = listing ? next_entry(listing) : NULL;
    return entry && fnmatch("[0-9a-f][0-9a-f]", entry->d_name, 0) == 0;
}

/* The format v3 has no index of its own. */
static bool is_store(Arena *arena, const char *folder)
{
    return fnmatch("v[0-9]*", path_name(folder), 0) == 0 &&
           (strstr(path_name(path_parent(arena, folder)), "store") ||
            folder_has(folder, "index.db") || folder_has(folder, "index")) &&
           has_hashed_files(arena, folder);
}

/*
 * Settings and other disks move the store, and the record knows where to. A sandbox could have
 * written it, so it counts only if it leads to a store of the user's.
 */
const char *pnpm_locate(Caches *caches)
{
    View *view = caches->view;
    const char *recorded = recorded_store(caches);
    Resolved store;
    if (recorded && resolve_ordinary(view, recorded, &store) && is_store(view->arena, store.real) &&
        store.info.st_uid == geteuid())
        return path_parent(view->arena, recorded);
    const char *home = view_variable(view, "PNPM_HOME");
    bool is_chosen = view_variable(view, caches->cache->location.variable);
    return home && *home == '/' && !is_chosen ? path_join(view->arena, home, "store") : NULL;
}

/* Only the stores: the folder around them may be any that the record has named. */
bool pnpm_show(Caches *caches)
{
    View *view = caches->view;
    AUTO_VEC Strings found = {0};
    pattern_expand(view->arena, caches->folder.real, "v*", &found);
    view->arena->failed |= found.failed;
    bool is_shown = false;
    vec_each (path, &found) {
        if (!is_store(view->arena, *path) || !cache_show_part(caches, path_name(*path)))
            continue;
        is_shown = true;
        /* Before pnpm 11 the setting was npm's, and npm warns of it. */
        if (same(path_name(*path), "v3") || same(path_name(*path), "v10"))
            view_set_variable(view, "npm_config_store_dir", caches->inside);
    }
    return is_shown;
}
