#include "workspace/keep.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/io.h"
#include "base/random.h"
#include "changes/image_root.h"

/* It holds the name. Once the workspace has that name, its time says since when. */
#define MARK "keep"
#define PREFIX "mcp-"

enum {
    MAX_DEPTH = 32
};

int keep_ask(const Store *store, char name[STORE_MAX_NAME + 1], Error *err)
{
    char day[16] = "";
    struct tm parts;
    if (localtime_r(&(time_t){time(NULL)}, &parts))
        strftime(day, sizeof day, "%Y%m%d", &parts);
    snprintf(name, STORE_MAX_NAME + 1, PREFIX "%s-%08x", day, (unsigned)random_for_name());
    AUTO_BUF Buf content = {0};
    buf_puts(&content, name);
    return store_write_file(store, MARK, &content, err);
}

/* Here and below, what cannot be looked into may hold anything. */
static bool workdir_is_used(const Store *store)
{
    Error ignored;
    if (image_root_is_unchanged(store->folder, &ignored) != 1)
        return true;
    AUTO_DIR DIR *listing = open_listing(store->folder, STORE_WORK);
    return listing ? next_entry(listing) != NULL : errno != ENOENT;
}

/*
 * For the home, where programs leave dot files of their own, and where the mount points of what the
 * policy shows stay behind as empty files and folders.
 */
static bool has_content(int parent, const char *name, int depth) // NOLINT(misc-no-recursion)
{
    struct stat info;
    if (fstatat(parent, name, &info, AT_SYMLINK_NOFOLLOW) < 0)
        return errno != ENOENT;
    if (!S_ISDIR(info.st_mode))
        return S_ISREG(info.st_mode) && info.st_size > 0;
    AUTO_DIR DIR *listing = depth < MAX_DEPTH ? open_listing(parent, name) : NULL;
    if (!listing)
        return true;
    for (struct dirent *entry; (entry = next_entry(listing));)
        if ((depth > 0 || entry->d_name[0] != '.') &&
            has_content(dirfd(listing), entry->d_name, depth + 1))
            return true;
    return false;
}

int keep_or_remove(const Store *store, Error *err)
{
    AUTO_BUF Buf name = {0};
    if (read_file_at(store->folder, MARK, &name, STORE_MAX_NAME) < 0)
        return errno == ENOENT ? store_remove(store, err)
                               : fail_errno_as(err, "state", "read %s/" MARK, store->path);
    if (!workdir_is_used(store) && !has_content(store->folder, STORE_HOME, 0))
        return store_remove(store, err);
    AUTO_STORE Store *kept = store_open(store->state, store->name, err);
    if (!kept)
        return -1;
    best_effort(utimensat(store->folder, MARK, NULL, 0));
    return store_publish(kept, buf_text(&name), err);
}

time_t keep_expiry(const Store *store)
{
    struct stat info;
    if (!starts_with(store->name, PREFIX) || fstatat(store->folder, MARK, &info, 0) < 0)
        return 0;
    return info.st_mtime + (time_t)KEEP_DAYS * 24 * 3600;
}

void keep_for_good(const Store *store)
{
    if (keep_expiry(store))
        unlinkat(store->folder, MARK, 0);
}

static bool is_due(const Store *store)
{
    time_t expiry = keep_expiry(store);
    return expiry && expiry < time(NULL) && !store_is_locked(store, LOCK_GATE) &&
           !store_is_locked(store, LOCK_KEEPER);
}

void keep_sweep(const char *state)
{
    Error ignored;
    AUTO_ARENA Arena arena = {0};
    AUTO_VEC Strings names = {0};
    best_effort(store_list(state, &arena, &names, &ignored));
    vec_each (name, &names) {
        AUTO_STORE Store *store =
            starts_with(*name, PREFIX) ? store_open(state, *name, &ignored) : NULL;
        AUTO_UNLOCK int gate = store && is_due(store) ? store_lock(store, LOCK_GATE, &ignored) : -1;
        /* A start that came first has taken the mark away. */
        if (gate >= 0 && keep_expiry(store))
            store_remove(store, &ignored);
    }
}

void keep_describe(const char *name, Buf *out)
{
    Error ignored;
    AUTO_STORE Store *store = *name ? store_open(NULL, name, &ignored) : NULL;
    if (store && image_root_is_unchanged(store->folder, &ignored) != 1)
        buf_printf(out,
                   "the workspace is kept for %d days as %s; `hutch diff %s` shows what it has",
                   KEEP_DAYS, name, name);
    else if (store)
        buf_printf(out, "the model's files are kept for %d days as the workspace %s, in %s/%s",
                   KEEP_DAYS, name, store->path, workdir_is_used(store) ? STORE_WORK : STORE_HOME);
}
