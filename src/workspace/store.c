#include "workspace/store.h"

#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <sys/random.h>
#include <sys/stat.h>

#include "base/io.h"
#include "base/path.h"
#include "base/tree.h"
#include "policy/plan.h"
#include "policy/resolve.h"

#define NAMED "workspaces"
/* Drafts, unnamed workspaces and trees on their way out, each named after the process it is for. */
#define SCRATCH "scratch"
#define LOCK_FILE "lock"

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

static int fail_missing(const char *name, Error *err)
{
    if (name[0] == '.')
        return fail(err, "no_workspace", "the workspace has been removed");
    fail(err, "no_workspace", "there is no workspace named %s", name);
    return with_fix(err, "hutch create %s", name);
}

static const char *find_state(Arena *arena, const char *state)
{
    if (state)
        return arena_copy(arena, state);
    Resolved found;
    resolve_path(arena, state_folder(arena, NULL), &found);
    return found.real;
}

static Store *store_new(const char *state, Error *err)
{
    Store *store = calloc(1, sizeof *store);
    if (!store) {
        fail_memory(err);
        return NULL;
    }
    store->folder = -1;
    store->state = find_state(&store->arena, state);
    return store;
}

static void set_name(Store *store, const char *name)
{
    store->name = arena_copy(&store->arena, name);
    store->path = arena_printf(&store->arena, "%s/%s/%s", store->state,
                               name[0] == '.' ? SCRATCH : NAMED, name);
}

/* Whoever can write here chooses the policy, and whoever can enter reaches the keeper's socket. */
static int open_folder(Store *store, Error *err)
{
    if (store->arena.failed)
        return fail_memory(err);
    store->folder = open(store->path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (store->folder < 0 && errno == ENOENT)
        return fail_missing(store->name, err);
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

/* A process id means something only on one machine and in one PID namespace. */
static unsigned process_realm(void)
{
    char text[512] = "";
    best_effort(gethostname(text, 256));
    best_effort(readlink("/proc/self/ns/pid", text + strlen(text), 128));
    uint32_t hash = 2166136261U;
    for (const char *byte = text; *byte; byte++)
        hash = (hash ^ (unsigned char)*byte) * 16777619U;
    return hash;
}

static const char *scratch_name(Arena *arena)
{
    uint64_t unique = now_us();
    best_effort(getentropy(&unique, sizeof unique));
    return arena_printf(arena, ".%08x-%d-%016llx", process_realm(), (int)getpid(),
                        (unsigned long long)unique);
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
    if (!store || make_area(store, SCRATCH, err) < 0)
        return NULL;
    set_name(store, scratch_name(&store->arena));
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
    const char *path = path_join(arena, find_state(arena, state), NAMED);
    AUTO_DIR DIR *listing = open_listing(AT_FDCWD, path);
    if (!listing)
        return errno == ENOENT ? 0 : fail_errno_as(err, "state", "list %s", path);
    for (struct dirent *entry; (entry = next_entry(listing));)
        if (is_name(entry->d_name))
            vec_push(names, arena_copy(arena, entry->d_name));
    strings_sort(names);
    return names->failed || arena->failed ? fail_memory(err) : 0;
}

static bool owner_is_dead(const char *name, const char *realm)
{
    if (!starts_with(name, realm))
        return false;
    long pid = strtol(name + strlen(realm), NULL, 10);
    return pid > 0 && pid <= INT_MAX && kill((pid_t)pid, 0) < 0 && errno == ESRCH;
}

void store_sweep(const char *state)
{
    AUTO_ARENA Arena arena = {0};
    state = find_state(&arena, state);
    const char *realm = arena_printf(&arena, ".%08x-", process_realm());
    AUTO_DIR DIR *listing = open_listing(AT_FDCWD, path_join(&arena, state, SCRATCH));
    if (!listing || arena.failed)
        return;
    for (struct dirent *entry; (entry = next_entry(listing));) {
        if (!owner_is_dead(entry->d_name, realm))
            continue;
        Error ignored;
        AUTO_STORE Store *store = store_open(state, entry->d_name, &ignored);
        if (store && !store_is_locked(store, LOCK_KEEPER))
            store_remove(store, &ignored);
    }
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

int store_write_file(const Store *store, const char *name, const Buf *content, Error *err)
{
    if (content->failed)
        return fail_memory(err);
    char fresh[PATH_MAX];
    snprintf(fresh, sizeof fresh, "%s.new", name);
    int flags = O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC;
    AUTO_CLOSE int fd = openat(store->folder, fresh, flags, 0600);
    /* An unnamed workspace does not outlive a reboot, so it need not wait for the disk. */
    if (fd >= 0 && write_all(fd, content->data, content->size) == 0 &&
        (store_is_unnamed(store) || fsync(fd) == 0) &&
        renameat(store->folder, fresh, store->folder, name) == 0)
        return 0;
    fail_errno_as(err, "state", "write %s/%s", store->path, name);
    unlinkat(store->folder, fresh, 0);
    if (err->errnum == ENOSPC || err->errnum == EDQUOT)
        return with_fix(err, "free some space on that disk, and try again");
    return -1;
}

static int check_in_place(const Store *store, Error *err)
{
    struct stat ours;
    struct stat named;
    bool exists = fstat(store->folder, &ours) == 0 && lstat(store->path, &named) == 0;
    if (!exists && is_passing_trouble(errno))
        return fail_errno_as(err, "state", "look at %s", store->path);
    if (!exists || ours.st_ino != named.st_ino || ours.st_dev != named.st_dev)
        return fail_missing(store->name, err);
    return 0;
}

/* Each Lock is one byte of one file. Unlike flock, such a lock can be looked at without taking it.
 */
static struct flock lock_range(Lock lock)
{
    return (struct flock){.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = lock, .l_len = 1};
}

int store_lock(const Store *store, Lock lock, Error *err)
{
    if (check_in_place(store, err) < 0)
        return -1;
    int flags = O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC;
    AUTO_UNLOCK int held = openat(store->folder, LOCK_FILE, flags, 0600);
    struct flock range = lock_range(lock);
    int result = -1;
    while (held >= 0 && (result = fcntl(held, F_OFD_SETLKW, &range)) < 0 && errno == EINTR)
        continue;
    if (result < 0)
        fail_errno_as(err, "state", "lock %s", store->path);
    if (check_in_place(store, err) < 0)
        return -1;
    return result < 0 ? -1 : take_fd(&held);
}

bool store_is_locked(const Store *store, Lock lock)
{
    AUTO_CLOSE int fd = openat(store->folder, LOCK_FILE, O_RDWR | O_NOFOLLOW | O_CLOEXEC);
    struct flock range = lock_range(lock);
    return fd >= 0 && fcntl(fd, F_OFD_GETLK, &range) == 0 && range.l_type != F_UNLCK;
}

/* Closing is not enough: a child that another thread has forked shares the descriptor. */
void store_unlock(int *held)
{
    struct flock all = {.l_type = F_UNLCK, .l_whence = SEEK_SET};
    if (*held >= 0)
        best_effort(fcntl(*held, F_OFD_SETLK, &all));
    close_fd(held);
}

/* The processes of a keeper that was killed a moment ago may still be adding their last files. */
static int remove_tree(int dir, const char *name)
{
    for (int tries = 1; tree_remove(dir, name) < 0; tries++)
        if (errno != ENOTEMPTY || tries == 5)
            return -1;
    return 0;
}

int store_clear(const Store *store, Error *err)
{
    AUTO_DIR DIR *listing = open_listing(store->folder, ".");
    if (!listing)
        return fail_errno_as(err, "state", "list %s", store->path);
    for (struct dirent *entry; (entry = next_entry(listing));) {
        const char *name = entry->d_name;
        if (!same(name, STORE_RECORD) && !same(name, LOCK_FILE) &&
            remove_tree(store->folder, name) < 0)
            return fail_errno_as(err, "state", "remove %s/%s", store->path, name);
    }
    return 0;
}

/* The name goes first, in one step. If we are killed after that, store_sweep removes the rest. */
int store_remove(const Store *store, Error *err)
{
    AUTO_ARENA Arena arena = {0};
    const char *scratch = path_join(&arena, store->state, SCRATCH);
    const char *path = path_join(&arena, scratch, scratch_name(&arena));
    if (arena.failed)
        return fail_memory(err);
    best_effort(mkdir(scratch, 0700));
    if (rename(store->path, path) < 0)
        path = store->path; /* a full disk, perhaps, which removing is the cure for */
    AUTO_CLOSE int parent = open(path_parent(&arena, path), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (parent < 0 || remove_tree(parent, path_name(path)) < 0)
        return fail_errno_as(err, "state", "remove %s", path);
    return 0;
}
