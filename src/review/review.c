#include "review/review.h"

#include "changes/hold.h"
#include "changes/journal.h"
#include "changes/snapshot_files.h"
#include "policy/resolve.h"
#include "review/kept_run.h"

/* Whatever else a fork's sandbox can write to belongs to the user, or is only a cache. */
static const char *const forked_folders[] = {STORE_HOME, STORE_PACKAGES};

int review_workdir(const Store *store, Arena *arena, Workdir *out, Error *err)
{
    CLEANUP(policy_release) Policy *policy = record_read_policy(store, err);
    if (!policy)
        return -1;
    const char *workdir = policy_text(policy, OPT_WORKDIR);
    *out = (Workdir){.store = store->folder, .private = workdir ? NULL : STORE_WORK};
    if (!workdir)
        return 0;
    if (!policy_flag(policy, OPT_COW)) {
        fail(err, "not_cow", "the workspace is not copy-on-write: it writes straight to %s",
             workdir);
        return with_fix(err, "create one with --cow");
    }
    Resolved found;
    resolve_path(arena, arena_copy(arena, workdir), &found);
    out->source = found.real;
    return arena->failed ? fail_memory(err) : 0;
}

static int check_cow(const Store *store, Error *err)
{
    AUTO_ARENA Arena arena = {0};
    Workdir workdir;
    if (review_workdir(store, &arena, &workdir, err) < 0)
        return -1;
    if (workdir.source)
        return 0;
    fail(err, "not_cow", "the workspace is not copy-on-write: its workdir is a private folder");
    return with_fix(err, "take files out with `hutch cp`, or create a workspace with --cow");
}

static int scan(const Store *store, const Strings *paths, bool strict, Changes *out, Error *err)
{
    changes_free(out);
    return changes_scan(out, store->folder, err) < 0 ? -1 : changes_choose(out, paths, strict, err);
}

int review_scan(const Store *store, const Strings *paths, Changes *out, Error *err)
{
    return check_cow(store, err) < 0 ? -1 : scan(store, paths, true, out, err);
}

bool paths_name_git(const Strings *paths)
{
    AUTO_ARENA Arena arena = {0};
    vec_each (path, paths)
        for (const char *part = *path; *part; part += strcspn(part, "/"), part += *part == '/')
            if (is_git_name(arena_slice(&arena, part, strcspn(part, "/"))))
                return true;
    return false;
}

static int halt(const Store *store, Error *err)
{
    return kept_run_check_ended(store, err) < 0 ? -1 : workspace_halt(store, err);
}

/* Returns the gate, with the stored changes in order. */
static int halt_and_recover(const Store *store, Error *err)
{
    AUTO_UNLOCK int gate = halt(store, err);
    return gate < 0 || overlays_recover(store->folder, err) < 0 ? -1 : take_fd(&gate);
}

static int remove_if_spent(const Store *store, Error *err)
{
    AUTO_STACK Stack stack = STACK_INIT;
    AUTO_VEC Strings tags = {0};
    if (!store_is_kept_run(store))
        return 0;
    if (stack_open(&stack, store->folder, false, err) < 0 ||
        snapshot_tags(&stack, &stack.arena, &tags, err) < 0)
        return -1;
    return stack.count || tags.count ? 0 : store_remove(store, err);
}

/* Halts, and lists afresh. An apply that was killed may have done all there was at a path. */
static int halt_and_scan(const Store *store, const Strings *paths, Changes *out, Error *err)
{
    AUTO_UNLOCK int gate = halt(store, err);
    int was_applying = gate < 0 ? -1 : overlays_recover(store->folder, err);
    return was_applying < 0 || scan(store, paths, !was_applying, out, err) < 0 ? -1
                                                                               : take_fd(&gate);
}

int review_apply(const Store *store, const Strings *paths, ApplyOptions choices, Changes *out,
                 Error *err)
{
    if (check_cow(store, err) < 0)
        return -1;
    /* Stop nothing for an apply that is going to be refused, or has nothing to do. */
    if (store_is_locked(store, LOCK_KEEPER)) {
        if (scan(store, paths, true, out, err) < 0 || apply_check(out, choices, err) < 0)
            return -1;
        if (changes_count_chosen(out) == 0)
            return 0;
    }
    AUTO_UNLOCK int gate = halt_and_scan(store, paths, out, err);
    if (gate < 0 || apply_check(out, choices, err) < 0 || apply_chosen(out, store->folder, err) < 0)
        return -1;
    return remove_if_spent(store, err);
}

json_t *review_applied_json(const Changes *applied, Error *err)
{
    Counts counts;
    if (counts_of(applied, &counts, err) < 0)
        return NULL;
    AUTO_JSON json_t *report = counts_to_json(&counts);
    json_t *held = json_array();
    int failed = 0;
    vec_each (change, &applied->list)
        if (change->held && !S_ISDIR(change->after.mode))
            failed |= json_array_append_new(held, json_exact(change->path));
    size_t remaining = applied->list.count - changes_count_chosen(applied);
    failed |= json_object_set_new(report, "held", held);
    failed |= json_object_set_new(report, "remaining", json_integer((json_int_t)remaining));
    if (!failed)
        return TAKE(report);
    fail_memory(err);
    return NULL;
}

static int discard_some(const Store *store, const Strings *paths, Error *err)
{
    AUTO_CHANGES Changes changes = CHANGES_INIT;
    if (store_is_locked(store, LOCK_KEEPER) && scan(store, paths, true, &changes, err) < 0)
        return -1;
    AUTO_UNLOCK int gate = halt_and_scan(store, paths, &changes, err);
    return gate < 0 || discard_chosen(&changes, err) < 0 ? -1 : remove_if_spent(store, err);
}

int review_discard(const Store *store, const Strings *paths, Error *err)
{
    if (check_cow(store, err) < 0)
        return -1;
    if (paths->count > 0)
        return discard_some(store, paths, err);
    AUTO_UNLOCK int gate = halt(store, err);
    if (gate < 0 || journal_settle(store->folder, err) < 0 || discard_all(store->folder, err) < 0)
        return -1;
    return remove_if_spent(store, err);
}

int review_snapshot(const Store *store, const char *tag, bool replace, Error *err)
{
    AUTO_ARENA Arena arena = {0};
    Workdir workdir;
    if (review_workdir(store, &arena, &workdir, err) < 0 ||
        snapshot_can_take(&workdir, tag, replace, err) < 0)
        return -1;
    AUTO_UNLOCK int gate = halt_and_recover(store, err);
    if (gate < 0 || (workdir.private && !store_make_folder(store, STORE_WORK, &arena, err)))
        return -1;
    return snapshot_take(&workdir, tag, replace, err);
}

/* Stops nothing for a snapshot that does not exist. */
static int act_on_snapshot(const Store *store, const char *tag,
                           int (*act)(const Workdir *, const char *, Error *), Error *err)
{
    AUTO_ARENA Arena arena = {0};
    Workdir workdir;
    if (review_workdir(store, &arena, &workdir, err) < 0 ||
        snapshot_can_restore(&workdir, tag, err) < 0)
        return -1;
    AUTO_UNLOCK int gate = halt_and_recover(store, err);
    return gate < 0 ? -1 : act(&workdir, tag, err);
}

int review_restore(const Store *store, const char *tag, Error *err)
{
    return act_on_snapshot(store, tag, snapshot_restore, err);
}

int review_delete_snapshot(const Store *store, const char *tag, Error *err)
{
    return act_on_snapshot(store, tag, snapshot_delete, err);
}

json_t *review_snapshots(const Store *store, Error *err)
{
    AUTO_STACK Stack stack = STACK_INIT;
    AUTO_VEC Snapshots snapshots = {0};
    Workdir workdir;
    if (review_workdir(store, &stack.arena, &workdir, err) < 0 ||
        stack_open(&stack, store->folder, false, err) < 0 ||
        snapshot_list(&stack, &stack.arena, &snapshots, err) < 0)
        return NULL;
    AUTO_JSON json_t *list = json_array();
    int failed = !list;
    vec_each (one, &snapshots)
        failed |=
            json_array_append_new(list, json_pack("{so sI}", "tag", json_text(one->tag), "created",
                                                  (json_int_t)time_spec(one->time).tv_sec));
    if (!failed)
        return TAKE(list);
    fail_memory(err);
    return NULL;
}

static int fill_fork(const Store *store, const Workdir *workdir, const Store *draft, Error *err)
{
    AUTO_JSON json_t *record = record_read(store, err);
    if (!record)
        return -1;
    if (json_object_set_new(record, "created", json_integer(time_spec(time_now()).tv_sec)) < 0)
        return fail_memory(err);
    for (size_t i = 0; i < COUNT(forked_folders); i++)
        if (copy_store_folder(store->folder, draft->folder, forked_folders[i], err) < 0)
            return -1;
    return snapshot_fork(workdir, draft->folder, err) < 0 ? -1 : record_write(draft, record, err);
}

static int check_name_is_free(const Store *store, const char *name, Error *err)
{
    if (store_check_name(name, err) < 0)
        return -1;
    AUTO_STORE Store *taken = store_open(store->state, name, err);
    if (!taken)
        return 0;
    fail(err, "exists", "there is already a workspace named %s", name);
    return with_fix(err, "choose another name, or: hutch rm %s", name);
}

Store *review_fork(const Store *store, const char *name, Error *err)
{
    AUTO_ARENA Arena arena = {0};
    Workdir workdir;
    if ((name && check_name_is_free(store, name, err) < 0) ||
        review_workdir(store, &arena, &workdir, err) < 0)
        return NULL;
    AUTO_UNLOCK int gate = halt_and_recover(store, err);
    AUTO_STORE Store *draft = gate < 0 ? NULL : store_draft(store->state, err);
    if (!draft || fill_fork(store, &workdir, draft, err) < 0 || store_publish(draft, name, err) < 0)
        return NULL;
    return TAKE(draft);
}
