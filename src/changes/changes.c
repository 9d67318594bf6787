#include "changes/changes.h"

#include <fcntl.h>

#include "base/path.h"
#include "changes/history.h"
#include "changes/hold.h"
#include "changes/snapshot_files.h"

/* A folder that the scan has reached. */
typedef struct {
    const char *path;
    LayerSet parts; /* 0 unless the sandbox has a folder here */
    bool on_host;
    bool opaque; /* what only the host has is deleted */
    bool in_git;
    bool runs_code;
    bool listed; /* at or beneath a path in Stack.held */
    bool held;
} Place;

/* One name in it, on both sides. */
typedef struct {
    Entry entry;
    Facts host;
    bool runs_code;
} Pair;

typedef VEC(Pair) Pairs;

static int fail_reading_host(const Changes *changes, const char *path, Error *err)
{
    if (errno == EXDEV)
        return fail(err, "overlay", "something is now mounted on %s/%s", changes->stack.source,
                    path);
    if (changes->is_private)
        return fail_errno(err, "read ./%s in the snapshot", path);
    return fail_errno(err, "read %s/%s", changes->stack.source, path);
}

static int pair_up(const Changes *changes, const Place *place, Arena *arena, Pairs *out, Error *err)
{
    AUTO_VEC Entries entries = {0};
    if (layers_list(&changes->layers, place->path, place->parts, arena, &entries, err) < 0)
        return -1;
    if (entries.count == 0 && !place->opaque)
        return 0;

    AUTO_CLOSE int folder = -1;
    if (place->on_host) {
        folder = open_beneath(changes->host, place->path, O_PATH | O_DIRECTORY);
        if (folder < 0 || (place->opaque && entries_add_hidden(&entries, folder, arena) < 0))
            return fail_reading_host(changes, place->path, err);
    }
    vec_each (entry, &entries) {
        Pair pair = {*entry, .runs_code = git_runs_code_from(place->path, entry, &entries, folder)};
        if (folder >= 0 && facts_at(folder, entry->name, &pair.host) < 0)
            return fail_reading_host(changes, place->path, err);
        vec_push(out, pair);
    }
    return entries.failed || out->failed || arena->failed ? fail_memory(err) : 0;
}

int change_open_before(const Changes *changes, const Change *change)
{
    AUTO_CLOSE int folder = open_parent(changes->host, change->path);
    return folder < 0 ? -1 : content_open(folder, path_name(change->path), change->before.mode);
}

int change_open_after(const Changes *changes, const Change *change)
{
    return layer_open(&changes->layers, change->layer, change->path, change->after.mode);
}

bool change_has_new_content(const Changes *changes, const Change *change)
{
    if (change->before.size != change->after.size)
        return true;
    if (copy_index_has(&changes->index, &change->before, &change->after))
        return false;
    AUTO_CLOSE int before = change_open_before(changes, change);
    /* An unreadable file is compared by mtime, which apply has copied from the sandbox's. */
    if (before < 0)
        return errno != EACCES || change->before.modified != change->after.modified;
    AUTO_CLOSE int after = change_open_after(changes, change);
    return after < 0 || content_equal(before, after, change->after.mode) != 1;
}

int host_folder_facts(const Changes *changes, const char *path, Facts *out, Error *err)
{
    AUTO_CLOSE int folder = open_beneath(changes->host, path, O_PATH | O_DIRECTORY);
    return folder < 0 || facts_at(folder, "", out) < 0 ? fail_errno(err, "inspect ./%s", path) : 0;
}

/* overlayfs copies a folder up when anything in it changes, so only a new mode is a change. */
static bool folder_differs(const Changes *changes, Change *change)
{
    Original original = baseline_original(&changes->baseline, change->path);
    mode_t wanted = permissions(change->after.mode);
    if (wanted == permissions(change->before.mode))
        return false;
    if (original.flags & ORIGINAL_APPLYING || changes->is_private)
        return true;
    if (!S_ISDIR(original.mode) || wanted == permissions(original.mode))
        return false;
    if (original.flags & ORIGINAL_DOUBT ||
        permissions(original.mode) != permissions(change->before.mode))
        change->conflict = CONFLICT_CHANGED;
    return true;
}

/* For git's index, whose bytes differ on the two sides: compares what is staged. */
static bool staging_differs(const Changes *changes, Change *change, const Original *original)
{
    AUTO_CLOSE int before = change_open_before(changes, change);
    AUTO_CLOSE int after = change_open_after(changes, change);
    uint64_t hosts = staged_hash(before);
    uint64_t sandboxes = staged_hash(after);
    uint64_t at_first = original->flags & ORIGINAL_STAGED ? original->size : 0;
    if (hosts && hosts == at_first)
        change->conflict = CONFLICT_NONE;
    return !sandboxes || (sandboxes != hosts && sandboxes != at_first);
}

/* Says whether it is a change at all, and if so fills in `conflict`. */
static bool differs(const Changes *changes, Change *change)
{
    mode_t before = change->before.mode;
    mode_t after = change->after.mode;
    if (S_ISDIR(before) && S_ISDIR(after))
        return folder_differs(changes, change);
    if (same_type(before, after) && permissions(before) == permissions(after) &&
        (!after || !change_has_new_content(changes, change)))
        return false;
    Original original = baseline_original(&changes->baseline, change->path);
    if (!changes->is_private)
        change->conflict = original_conflict(&original, changes->host, &change->before);
    /* An empty folder that the host had there was only the mount point for a held path. */
    if (changes->stack.only_held && !before && S_ISDIR(after))
        change->conflict = CONFLICT_NONE;
    return !is_git_index(change->path, before, changes->baseline.in_git) || !S_ISREG(after) ||
           staging_differs(changes, change, &original);
}

static void list_change(Changes *changes, Change *change)
{
    change->shown = changes->baseline.in_git ? relative_join(&changes->arena, ".git", change->path)
                                             : change->path;
    change->in_doubt = change->conflict &&
                       baseline_original(&changes->baseline, change->path).flags & ORIGINAL_DOUBT;
    vec_push(&changes->list, *change);
}

/* Lists the pair if it is a change, and gives the Place for what lies beneath it. */
static Place scan_pair(Changes *changes, const Place *place, const Pair *pair)
{
    const Entry *entry = &pair->entry;
    const char *path = relative_join(&changes->arena, place->path, entry->name);
    Change change = {path,          pair->host, entry->facts, entry->layer, .hidden = place->opaque,
                     .chosen = true};
    mode_t mode = entry->facts.mode;
    if (mode && !S_ISREG(mode) && !S_ISLNK(mode) && !S_ISDIR(mode)) {
        vec_push(&changes->special, path);
        change.after = same_type(mode, pair->host.mode) ? pair->host : (Facts){0};
    }

    bool listed = place->listed || hold_list_has(&changes->stack.held, path, mode);
    bool runs_code = place->runs_code || pair->runs_code || listed;
    change.in_git = place->in_git || is_git_name(entry->name);
    bool is_change =
        change.after.mode && change.after.mode != mode ? false : differs(changes, &change);
    bool held = place->held || (is_change && runs_code && is_worth_holding(&change, listed));
    change.held = held && !changes->stack.only_held && !changes->is_private ? HELD_CODE : 0;
    if (is_change)
        list_change(changes, &change);
    else if (S_ISREG(mode) && !place->opaque)
        vec_push(&changes->touched, path);

    return (Place){
        .path = path,
        .parts = entry->parts,
        .on_host = S_ISDIR(pair->host.mode),
        .opaque = place->opaque || entry->opaque,
        .in_git = change.in_git,
        .runs_code = runs_code,
        .listed = listed,
        .held = held,
    };
}

/* NOLINTNEXTLINE(misc-no-recursion): the length of a path limits the depth */
static int scan_folder(Changes *changes, const Place *place, Error *err)
{
    AUTO_ARENA Arena names = {0};
    AUTO_VEC Pairs pairs = {0};
    if (pair_up(changes, place, &names, &pairs, err) < 0)
        return -1;
    vec_each (pair, &pairs) {
        Place inner = scan_pair(changes, place, pair);
        if (changes->arena.failed || changes->list.failed)
            return fail_memory(err);
        if ((inner.parts || inner.on_host) && scan_folder(changes, &inner, err) < 0)
            return -1;
    }
    return 0;
}

int changes_open(Changes *changes, int store, bool in_git, Error *err)
{
    Stack *stack = &changes->stack;
    changes->store = store;
    if (stack_open(stack, store, false, err) < 0)
        return -1;
    if (stack->count == 0 || !stack->source)
        return 0;
    changes->host = open_top(stack->source);
    if (changes->host < 0) {
        fail_errno(err, "open the %s %s", in_git ? "git folder" : "workdir", stack->source);
        return with_fix(err, "put the folder back in its place; the changes are still kept");
    }
    if (stack_layers(stack, stack->count, &changes->layers, err) < 0)
        return -1;
    changes->baseline.in_git = in_git;
    changes->baseline.unmounted = stack->only_held;
    return baseline_load(&changes->baseline, changes->layers.holders[0], err);
}

int changes_scan_layers(Changes *changes, Error *err)
{
    Place top = {"", layers_all(&changes->layers), .on_host = true,
                 .in_git = changes->baseline.in_git};
    return scan_folder(changes, &top, err);
}

static int scan_part(Changes *changes, int store, bool in_git, Error *err)
{
    if (changes_open(changes, store, in_git, err) < 0)
        return -1;
    if (changes->host < 0)
        return 0;
    if (baseline_update(&changes->baseline, &changes->layers, changes->host, err) < 0)
        return -1;
    return changes_scan_layers(changes, err);
}

int changes_scan_plainly(Changes *changes, int store, Error *err)
{
    AUTO_CLOSE int git = -1;
    AUTO_STACK Stack stack = STACK_INIT;
    if (scan_part(changes, store, false, err) < 0 || git_store_open(store, false, &git, err) < 0 ||
        (git >= 0 && stack_open(&stack, git, false, err) < 0))
        return -1;
    int is_empty = stack_is_empty(&stack, err);
    if (is_empty != 0)
        return MIN(is_empty, 0);
    if (!(changes->git = malloc(sizeof *changes->git)))
        return fail_memory(err);
    *changes->git = (Changes)CHANGES_INIT;
    return scan_part(changes->git, take_fd(&git), true, err);
}

static int open_snapshot(Changes *changes, const char *tag, Error *err)
{
    Stack *stack = &changes->stack;
    if (stack_open(stack, changes->store, false, err) < 0 ||
        (tag && snapshot_read(stack, tag, err) < 0))
        return -1;
    if (stack->source || stack->count != 1)
        return tag ? fail(err, "usage", "the snapshot %s is not of a private workdir", tag) : 0;
    AUTO_CLOSE int holder = stack_holder(stack, 0, err);
    if (holder < 0)
        return -1;
    copy_index_load(&changes->index, holder);
    changes->host = open_beneath(holder, LAYER_FILES, O_PATH | O_DIRECTORY);
    return changes->host < 0 ? fail_errno(err, "open the snapshot") : 0;
}

int changes_scan_private(Changes *changes, int store, const char *name, const char *path,
                         const char *tag, Error *err)
{
    changes->store = store;
    changes->is_private = true;
    if (open_snapshot(changes, tag, err) < 0)
        return -1;
    changes->stack.source = arena_copy(&changes->arena, path);
    changes->layers = (Layers){{fcntl(store, F_DUPFD_CLOEXEC, 0)}, 1, name};
    if (changes->layers.holders[0] < 0)
        return fail_errno(err, "open the workdir");
    return scan_folder(changes, &(Place){"", 1, .on_host = changes->host >= 0, .opaque = true},
                       err);
}

/* A folder cannot go while something that is held back stays in it. */
static void hold_parents(Changes *changes)
{
    for (size_t i = changes->list.count; i-- > 0;) {
        const Change *change = &changes->list.items[i];
        Change *parent = change->held
                             ? changes_find(changes, relative_parent(&changes->arena, change->path))
                             : NULL;
        if (parent && !S_ISDIR(parent->after.mode))
            parent->held |= change->held;
    }
}

int changes_scan(Changes *changes, int store, Error *err)
{
    if (changes_scan_plainly(changes, store, err) < 0)
        return -1;
    if (!changes->stack.only_held)
        history_hold(changes);
    each_part (part, changes) {
        hold_parents(part);
        if (part->arena.failed)
            return fail_memory(err);
    }
    return 0;
}

/* NOLINTNEXTLINE(misc-no-recursion): there are two parts */
void changes_free(Changes *changes)
{
    if (changes->git) {
        close_fd(&changes->git->store);
        changes_free(changes->git);
        free(changes->git);
    }
    arena_free(&changes->arena);
    stack_close(&changes->stack);
    layers_close(&changes->layers);
    baseline_free(&changes->baseline);
    close_fd(&changes->host);
    vec_free(&changes->index);
    vec_free(&changes->list);
    vec_free(&changes->special);
    vec_free(&changes->touched);
    *changes = (Changes)CHANGES_INIT;
}

const char *conflict_name(Conflict conflict)
{
    static const char *const names[] = {
        [CONFLICT_CHANGED] = "changed",
        [CONFLICT_CREATED] = "created",
        [CONFLICT_DELETED] = "deleted",
    };
    return names[conflict];
}
