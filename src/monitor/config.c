/* Carrying harmless git settings to the host's configuration, and keeping the others from it. */
#include "monitor/state.h"

#include <stdio.h>
#include <time.h>

#include "base/path.h"
#include "policy/git/config.h"
#include "policy/git/merge.h"

enum {
    LOCK_TRIES = 100, /* of a millisecond each */
    MAX_KEYS_NAMED = 3,
};

/* NAME.lock, which git makes too before it writes a file. */
typedef struct {
    int folder;
    char name[NAME_MAX + 1];
} LockFile;

static void unlock(LockFile *lock)
{
    if (lock->folder >= 0)
        best_effort(unlinkat(lock->folder, lock->name, 0));
    close_fd(&lock->folder);
}

/* Gives up after 100 ms, because a stale lock or one that a command holds must not stop us. */
static LockFile lock(int base, const char *path)
{
    LockFile made = {parent_enter(base, path)};
    snprintf(made.name, sizeof made.name, "%.200s.lock", path_name(path));
    for (int tries = 0; made.folder >= 0 && tries < LOCK_TRIES; tries++) {
        if (mknodat(made.folder, made.name, S_IFREG | 0600, 0) == 0)
            return made;
        if (errno != EEXIST)
            break;
        nanosleep(&(struct timespec){.tv_nsec = 1000 * 1000}, NULL);
    }
    close_fd(&made.folder);
    return made;
}

typedef struct {
    Arena arena;
    Content passed;
    Content whole;
    Strings keys;
} Merged;

static void merged_free(Merged *merged)
{
    content_free(&merged->passed);
    content_free(&merged->whole);
    vec_free(&merged->keys);
    arena_free(&merged->arena);
}

#define AUTO_MERGED CLEANUP(merged_free)

static bool merge(Merged *merged, const ConfigMerge *sides, mode_t mode)
{
    merged->passed.mode = merged->whole.mode = mode;
    config_merge(&merged->arena, sides, &merged->passed.data, &merged->whole.data, &merged->keys);
    return !merged->arena.failed;
}

static const char *name_keys(Merged *merged)
{
    const char *text = NULL;
    for (size_t i = 0; i < MIN(merged->keys.count, MAX_KEYS_NAMED); i++)
        text = arena_printf(&merged->arena, "%s%s%s", text ?: "", i ? ", " : "",
                            merged->keys.items[i]);
    return text;
}

static bool load_text(int base, const char *path, Content *out)
{
    return content_load(base, path, CONFIG_MAX_SIZE, out) == 0 && S_ISREG(out->mode);
}

/* Stores the text as a sandbox may see it, unless the file has it already. */
static void store_masked(int stock, const char *path, const Content *text, const Content *present)
{
    AUTO_ARENA Arena arena = {0};
    AUTO_VEC Settings settings = {0};
    AUTO_CONTENT Content masked = {.mode = present->mode ?: text->mode};
    settings_parse(&arena, buf_text(&text->data), &settings);
    if (!settings_scrub(&arena, buf_text(&text->data), &settings, &masked.data))
        buf_puts(&masked.data, buf_text(&text->data));
    if (!arena.failed && !masked.data.failed && !content_is_same(&masked, present))
        best_effort(content_store(stock, path, &masked, -1));
}

/* The value of core.worktree if that tree's .git points back here, as a submodule's does. */
static const char *own_tree(Arena *arena, const Monitor *monitor, const char *gitdir,
                            const char *text)
{
    AUTO_VEC Settings settings = {0};
    settings_parse(arena, text, &settings);
    const char *value = NULL;
    vec_each (setting, &settings)
        value = setting_is(setting, "core.worktree") ? setting->value : value;
    char tree[PATH_MAX];
    if (!value || !realpath(path_join(arena, gitdir, value), tree) || !keep_root_of(monitor, tree))
        return NULL;
    const char *back = git_folder_of_tree(arena, tree);
    return back && same(back, gitdir) ? value : NULL;
}

bool config_merge_copy(Monitor *monitor, Held *held, ConfigStep step)
{
    AUTO_MERGED Merged merged = {0};
    int stock = monitor->walls[REPAIR_STOCK];
    const char *copy_path =
        arena_printf(&merged.arena, HELD_STORE "/" HELD_STORE_CONFIGS "/%zu", held->index);
    const char *base_path =
        arena_printf(&merged.arena, HELD_STORE "/%zu" HELD_STORE_BASE, held->index);
    AUTO_CONTENT Content base = {0};
    AUTO_CONTENT Content copy = {0};
    AUTO_CONTENT Content host = {0};
    if (!load_text(stock, base_path, &base))
        return false;
    /* The usual end of a plain run, which must cost little and touch nothing. */
    if (monitor->has_ended && load_text(stock, copy_path, &copy) && content_is_same(&copy, &base))
        return false;

    UNUSED CLEANUP(unlock) LockFile inside =
        monitor->has_ended ? (LockFile){-1} : lock(stock, copy_path);
    bool has_copy = load_text(stock, copy_path, &copy);
    bool is_changed = has_copy && step != CONFIG_DROP && !content_is_same(&copy, &base);
    UNUSED CLEANUP(unlock) LockFile outside =
        is_changed ? lock(AT_FDCWD, held->path) : (LockFile){-1};
    if (!load_text(AT_FDCWD, held->path, &host))
        return false;
    ConfigMerge sides = {buf_text(&base.data), buf_text(is_changed ? &copy.data : &base.data),
                         buf_text(&host.data)};
    sides.own_tree =
        own_tree(&merged.arena, monitor, path_parent(&merged.arena, held->path), sides.theirs);
    if (!merge(&merged, &sides, host.mode))
        return is_changed;
    if (!content_is_same(&merged.passed, &host) &&
        content_overwrite(AT_FDCWD, held->path, &merged.passed) < 0) {
        keep_warn(monitor, "cannot write %s: %s", held->path, strerror(errno));
        return is_changed;
    }
    if (step == CONFIG_KEEP && merged.keys.count > 0)
        keep_edit(monitor, (HeldEdit){held->path, &merged.whole, name_keys(&merged)});
    store_masked(stock, base_path, &merged.passed, &base);
    store_masked(stock, copy_path, &merged.whole, &copy);
    return merged.keys.count > 0;
}

static MergeTrust trust_for(const Monitor *monitor, const GitFolder *folder, const char *path,
                            const Accepted *accepted)
{
    /* A held config is exposed only until its mount is repaired, so the edit may be the user's. */
    if (folder->is_new || folder->is_doubted || held_find(monitor, path))
        return TRUST_NEW_REPOSITORY;
    return accepted->text ? TRUST_LITTLE : TRUST_MOSTLY_HOSTS;
}

void config_filter(Monitor *monitor, const GitFolder *folder, const char *path, Accepted *accepted)
{
    /* No lock is taken, because git inside would fail on it. What it writes next is checked too. */
    AUTO_MERGED Merged merged = {0};
    AUTO_CONTENT Content now = {0};
    const char *before = accepted->text ?: "";
    bool is_text = load_text(AT_FDCWD, path, &now) && strlen(buf_text(&now.data)) == now.data.size;
    ConfigMerge sides = {before, is_text ? buf_text(&now.data) : before, before,
                         trust_for(monitor, folder, path, accepted)};
    sides.own_tree = own_tree(&merged.arena, monitor, folder->path, sides.theirs);
    bool is_merged = merge(&merged, &sides, is_text ? now.mode : S_IFREG | 0644);
    AUTO_VEC Settings settings = {0};
    if (is_merged && is_text && merged.keys.count == 0 &&
        settings_parse(&merged.arena, sides.theirs, &settings)) {
        accepted_set(accepted, sides.theirs);
        return;
    }
    if (is_text && is_merged && content_overwrite(AT_FDCWD, path, &merged.passed) == 0) {
        keep_edit(monitor, (HeldEdit){path, &now, name_keys(&merged), .is_original = true});
    } else {
        keep_aside(monitor, path);
        if (is_merged && merged.passed.data.size > 0)
            best_effort(content_store(AT_FDCWD, path, &merged.passed, -1));
    }
    accepted_set(accepted, buf_text(&merged.passed.data));
}
