#include "workspace/keep.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/io.h"
#include "base/random.h"

/* It holds the name. Once the workspace has that name, its time says since when. */
#define MARK "keep"
#define PREFIX "mcp-"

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

/* What cannot be looked into may hold anything. */
static bool has_files(const Store *store, const char *folder, bool counts_dot_files)
{
    AUTO_DIR DIR *listing = open_listing(store->folder, folder);
    if (!listing)
        return errno != ENOENT;
    for (struct dirent *entry; (entry = next_entry(listing));)
        if (counts_dot_files || entry->d_name[0] != '.')
            return true;
    return false;
}

int keep_or_remove(const Store *store, Error *err)
{
    AUTO_BUF Buf name = {0};
    if (read_file_at(store->folder, MARK, &name, STORE_MAX_NAME) < 0)
        return errno == ENOENT ? store_remove(store, err)
                               : fail_errno_as(err, "state", "read %s/" MARK, store->path);
    /* Programs leave their own dot files in the home. */
    if (!has_files(store, STORE_WORK, true) && !has_files(store, STORE_HOME, false))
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
    if (store)
        buf_printf(out, "the model's files are kept for %d days as the workspace %s, in %s/%s",
                   KEEP_DAYS, name, store->path,
                   has_files(store, STORE_WORK, true) ? STORE_WORK : STORE_HOME);
}
