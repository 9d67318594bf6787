#include "workspace/store.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/io.h"
#include "base/path.h"
#include "base/replace.h"
#include "base/tree.h"
#include "policy/plan.h"
#include "policy/resolve.h"
#include "workspace/store_parts.h"

#define NAMED "workspaces"

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

static bool is_name(const char *name)
{
    size_t length = strspn(name, LETTERS "._-");
    return length > 0 && length <= STORE_MAX_NAME && !name[length] && strchr(LETTERS, name[0]);
}

int store_check_name(const char *name, Error *err)
{
    if (is_name(name))
        return 0;
    fail(err, "bad_name", "\"%.200s\" is not a valid name for a workspace", name);
    return with_fix(err,
                    "use 1 to %d ASCII letters, digits, \".\", \"_\" and \"-\", starting with a "
                    "letter or digit",
                    STORE_MAX_NAME);
}

int store_fail_missing(const char *name, Error *err)
{
    if (name[0] == '.')
        return fail(err, "no_workspace", "the workspace has been removed");
    fail(err, "no_workspace", "there is no workspace named %s", name);
    return with_fix(err, "hutch create %s", name);
}

const char *store_find_state(Arena *arena, const char *state)
{
    if (state)
        return arena_copy(arena, state);
    Resolved found;
    resolve_path(arena, state_folder(arena, NULL), &found);
    return found.real;
}

static Store *store_new(const char *state, Error *err)
{
    Store *store = allocate(sizeof *store, err);
    if (!store)
        return NULL;
    store->folder = -1;
    store->state = store_find_state(&store->arena, state);
    return store;
}

static void set_name(Store *store, const char *name)
{
    store->name = arena_copy(&store->arena, name);
    store->path = arena_printf(&store->arena, "%s/%s/%s", store->state,
                               name[0] == '.' ? STORE_SCRATCH : NAMED, name);
}

/* Whoever can write here chooses the policy, and whoever can enter reaches the keeper's socket. */
static int open_folder(Store *store, Error *err)
{
    if (store->arena.failed)
        return fail_memory(err);
    store->folder = open(store->path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (store->folder < 0 && errno == ENOENT)
        return store_fail_missing(store->name, err);
    struct stat info;
    if (store->folder < 0 || fstat(store->folder, &info) < 0)
        return fail_errno_as(err, "state", "open %s", store->path);
    if (info.st_uid != geteuid()) {
        fail(err, "state", "%s belongs to another user", store->path);
        return with_fix(err, "run hutch as that user, or set HUTCH_STATE_DIR to a folder of yours");
    }
    if (info.st_mode & 022) {
        fail(err, "state", "other users can write to %s", store->path);
        return with_fix(err, "chmod 700 %s", store->path);
    }
    return 0;
}

Store *store_open(const char *state, const char *name, Error *err)
{
    bool unnamed = state && name[0] == '.' && is_name(name + 1);
    if (!unnamed && store_check_name(name, err) < 0)
        return NULL;
    AUTO_STORE Store *store = store_new(state, err);
    if (!store)
        return NULL;
    set_name(store, name);
    return open_folder(store, err) < 0 ? NULL : TAKE(store);
}

void store_close(Store *store)
{
    if (!store)
        return;
    Error ignored;
    if (store->is_draft)
        store_remove(store, &ignored);
    close_fd(&store->folder);
    arena_free(&store->arena);
    free(store);
}

static int make_area(Store *store, const char *area, Error *err)
{
    const char *path = path_join(&store->arena, store->state, area);
    if (tree_make(AT_FDCWD, path, 0700) == 0)
        return 0;
    fail_errno_as(err, "state", "make %s", path);
    return with_fix(err, "set HUTCH_STATE_DIR to a folder that you can write to");
}

Store *store_draft(const char *state, Error *err)
{
    AUTO_STORE Store *store = store_new(state, err);
    if (!store || make_area(store, STORE_SCRATCH, err) < 0)
        return NULL;
    set_name(store, store_scratch_name(&store->arena));
    if (mkdir(store->path, 0700) < 0) {
        fail_errno_as(err, "state", "make a folder in %s", store->state);
        return NULL;
    }
    store->is_draft = true;
    return open_folder(store, err) < 0 ? NULL : TAKE(store);
}

static int sync_path(int dir, const char *path)
{
    AUTO_CLOSE int fd = openat(dir, path, O_RDONLY | O_CLOEXEC);
    return fd < 0 || (fsync(fd) < 0 && errno != EINVAL) ? -1 : 0;
}

static int give_name(Store *draft, const char *name, Error *err)
{
    if (store_check_name(name, err) < 0 || make_area(draft, NAMED, err) < 0)
        return -1;
    if (sync_path(draft->folder, STORE_RECORD) < 0)
        return fail_errno_as(err, "state", "store the record of workspace %s", name);
    /* A workspace's folder is never empty, so this cannot replace one. */
    const char *path = arena_printf(&draft->arena, "%s/" NAMED "/%s", draft->state, name);
    if (rename(draft->path, path) < 0) {
        if (errno != EEXIST && errno != ENOTEMPTY)
            return fail_errno_as(err, "state", "make %s", path);
        fail(err, "exists", "there is already a workspace named %s", name);
        return with_fix(err, "choose another name, or: hutch rm %s", name);
    }
    set_name(draft, name);
    best_effort(sync_path(draft->folder, ".."));
    return 0;
}

int store_publish(Store *draft, const char *name, Error *err)
{
    if (name && give_name(draft, name, err) < 0)
        return -1;
    draft->is_draft = false;
    return 0;
}

int store_list(const char *state, Arena *arena, Strings *names, Error *err)
{
    const char *path = path_join(arena, store_find_state(arena, state), NAMED);
    AUTO_DIR DIR *listing = open_listing(AT_FDCWD, path);
    if (!listing)
        return errno == ENOENT ? 0 : fail_errno_as(err, "state", "list %s", path);
    for (struct dirent *entry; (entry = next_entry(listing));)
        if (is_name(entry->d_name))
            vec_push(names, arena_copy(arena, entry->d_name));
    strings_sort(names);
    return names->failed || arena->failed ? fail_memory(err) : 0;
}

const char *store_make_folder(const Store *store, const char *name, Arena *arena, Error *err)
{
    const char *path = path_join(arena, store->path, name);
    struct stat info;
    if ((mkdirat(store->folder, name, 0700) < 0 && errno != EEXIST) ||
        fstatat(store->folder, name, &info, AT_SYMLINK_NOFOLLOW) < 0) {
        fail_errno_as(err, "state", "make %s", path);
        return NULL;
    }
    if (S_ISDIR(info.st_mode)) {
        /* After a `chmod 0 .` inside, no command could start there. */
        if ((info.st_mode & 0700) != 0700)
            best_effort(fchmodat(store->folder, name, 0700, 0));
        return path;
    }
    fail(err, "damaged", "%s is %s", path, S_ISLNK(info.st_mode) ? "a symlink" : "not a folder");
    with_fix(err, "remove it, and hutch will make the folder again");
    return NULL;
}

static int write_file(const Store *store, const char *name, const Buf *content, bool flush,
                      Error *err)
{
    if (content->failed)
        return fail_memory(err);
    char fresh[PATH_MAX];
    snprintf(fresh, sizeof fresh, "%s.new", name);
    unlinkat(store->folder, fresh, 0); /* left by a writer that was killed */
    Replacement how = {.draft = fresh, .mode = 0600, .flush = flush};
    if (replace_at(store->folder, name, content, how) == 0)
        return 0;
    fail_errno_as(err, "state", "write %s/%s", store->path, name);
    if (err->errnum == ENOSPC || err->errnum == EDQUOT)
        return with_fix(err, "free some space on that disk, and try again");
    return -1;
}

int store_write_file(const Store *store, const char *name, const Buf *content, Error *err)
{
    /* An unnamed workspace does not outlive a reboot, so it need not wait for the disk. */
    return write_file(store, name, content, !store_is_unnamed(store), err);
}

int store_write_unflushed(const Store *store, const char *name, const Buf *content, Error *err)
{
    return write_file(store, name, content, false, err);
}
