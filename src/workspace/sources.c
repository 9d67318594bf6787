#include "workspace/sources.h"

#include <fcntl.h>

#include "base/io.h"
#include "base/path.h"
#include "os/file.h"
#include "policy/resolve.h"
#include "workspace/grants.h"

static const struct {
    OptionId option;
    bool writable;
} source_options[] = {
    {OPT_WORKDIR, true}, {OPT_CACHE_DIR, true}, {OPT_WRITE, true},    {OPT_MOUNT_RW, true},
    {OPT_READ, false},   {OPT_MOUNT, false},    {OPT_OVERLAY, false},
};

/*
 * Device numbers change at a reboot, and a new folder often gets the inode number of the one just
 * deleted. The time of birth tells those apart. Sockets and devices are made anew all the time.
 */
static const char *identify(Arena *arena, const char *real)
{
    FileIdentity file;
    if (file_identify(real, &file) < 0)
        return "missing";
    if (!S_ISDIR(file.mode) && !S_ISREG(file.mode))
        return "special";
    return arena_printf(arena, "%llu:%lld.%09ld", (unsigned long long)file.inode,
                        (long long)file.born.tv_sec, file.born.tv_nsec);
}

static json_t *describe_source(const char *path, bool writable)
{
    AUTO_ARENA Arena arena = {0};
    Resolved source;
    if (resolve_path(&arena, path, &source) && S_ISDIR(source.info.st_mode))
        folder_settle(source.real);
    const char *identity = identify(&arena, source.real);
    return arena.failed
               ? NULL
               : json_pack("{so so ss sb}", "path", json_exact(path), "real",
                           json_exact(source.real), "identity", identity, "writable", writable);
}

json_t *sources_record(const Policy *policy)
{
    AUTO_JSON json_t *sources = json_array();
    for (size_t i = 0; i < COUNT(source_options); i++)
        policy_each (value, policy, source_options[i].option) {
            json_t *source = describe_source(value->text, source_options[i].writable);
            if (json_array_append_new(sources, source) < 0)
                return NULL;
        }
    return TAKE(sources);
}

static const char *path_at(const json_t *source, const char *key, Arena *arena)
{
    AUTO_BUF Buf text = {0};
    bool whole = json_add_exact(&text, json_object_get(source, key)) && buf_text(&text)[0] == '/';
    return whole ? arena_copy(arena, text.data) : "/";
}

static int check_source(const Store *store, const json_t *source, Error *err)
{
    AUTO_ARENA Arena arena = {0};
    const char *path = path_at(source, "path", &arena);
    Resolved now;
    bool exists = resolve_path(&arena, path, &now);
    if (same(now.real, path_at(source, "real", &arena)) &&
        same(identify(&arena, now.real), json_get_text(source, "identity") ?: ""))
        return 0;
    if (!exists)
        fail(err, "source_replaced", "%s is gone since the workspace was made", path);
    else if (!same(now.real, path_at(source, "real", &arena)))
        fail(err, "source_replaced",
             "%s has been replaced since the workspace was made, and now leads to %s", path,
             now.real);
    else
        fail(err, "source_replaced", "%s has been replaced since the workspace was made", path);
    if (store_is_unnamed(store))
        return with_fix(err, "put it back, or open a new workspace");
    return with_fix(err, "put it back, or accept what is there now: hutch create %s --update",
                    store->name);
}

int sources_check(const Store *store, const json_t *sources, Error *err)
{
    for (size_t i = 0; i < json_array_size(sources); i++)
        if (check_source(store, json_array_get(sources, i), err) < 0)
            return -1;
    return 0;
}

static int check_links(const Resolved *path, const char *writable, Follow follow, Error *err)
{
    if (follow == FOLLOW_WITHIN && path_within(path->real, writable))
        return 0;
    for (size_t i = 0; i < path->link_count; i++)
        if (path_within(path->links[i].path, writable)) {
            fail(err, "file", "%s is a link that the workspace could have made, and leads to %s",
                 path->links[i].path, path->real);
            return with_fix(err, "name that path itself if you mean it");
        }
    return 0;
}

const char *sources_resolve(const Store *store, const char *path, Follow follow, Arena *arena,
                            Error *err)
{
    AUTO_JSON json_t *record = store ? record_read(store, err) : NULL;
    if (store && !record)
        return NULL;
    const json_t *sources = json_object_get(record, "sources");
    AUTO_FREE char *here = path[0] == '/' ? NULL : getcwd(NULL, 0);
    if (path[0] != '/' && !here) {
        fail_errno(err, "find the current folder");
        return NULL;
    }
    Resolved found;
    /* The part that was not walked may hold a link. */
    if (!resolve_path(arena, path_join(arena, here ?: "/", path), &found) &&
        is_passing_trouble(found.missing)) {
        errno = found.missing;
        fail_errno(err, "look at %s", path);
        return NULL;
    }
    static const char *const own[] = {STORE_WORK, STORE_HOME, STORE_CACHE, STORE_PACKAGES};
    for (size_t i = 0; store && i < COUNT(own); i++)
        if (check_links(&found, path_join(arena, store->path, own[i]), follow, err) < 0)
            return NULL;
    for (size_t i = 0; i < json_array_size(sources); i++) {
        const json_t *source = json_array_get(sources, i);
        if (json_get_flag(source, "writable") &&
            check_links(&found, path_at(source, "real", arena), follow, err) < 0)
            return NULL;
    }
    AUTO_VEC Strings granted = {0};
    if (store)
        grants_list_writable(store, arena, &granted);
    vec_each (folder, &granted)
        if (check_links(&found, *folder, follow, err) < 0)
            return NULL;
    return found.real;
}
