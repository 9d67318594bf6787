#include "workspace/review/kept_run.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/file.h>

#include "base/tree.h"
#include "changes/report.h"
#include "workspace/environment.h"
#include "workspace/workspace.h"

/* An empty file in the store, locked while the command runs. */
#define MARK "run"

enum {
    NAMING_TRIES = 20
};

struct KeptRun {
    Store *store;
    Keeping keeping;
    int gate;
    int mark;
    bool named;
    _Atomic bool being_named;
    bool held; /* made by kept_run_for_held */
    Time since;
};

void kept_run_make_state_folder(void)
{
    AUTO_ARENA Arena arena = {0};
    /* If this fails, so will the draft, with the better message. */
    best_effort(tree_make(AT_FDCWD, state_folder(&arena, NULL), 0700));
}

/* The mark is closed first, since on FUSE an open file would keep its folder from going. */
static void remove_store(KeptRun *run)
{
    Error ignored;
    close_fd(&run->mark);
    best_effort(store_remove(run->store, &ignored));
}

static int give_name(KeptRun *run, Error *err)
{
    for (int tries = 0; !run->named && tries < NAMING_TRIES; tries++) {
        char name[16];
        snprintf(name, sizeof name, "run-%.*s", tries < 2 ? 4 : 8, token_new().text);
        run->named = store_publish(run->store, name, err) == 0;
    }
    return run->named ? 0 : -1;
}

static void name_early(void *listener)
{
    KeptRun *run = listener;
    Error ignored; /* it is tried again at the end */
    if (!atomic_exchange(&run->being_named, true))
        best_effort(give_name(run, &ignored));
}

static Store *make_draft(const Plan *plan, const char *program, Error *err)
{
    AUTO_VEC Strings credentials = {0};
    CLEANUP(policy_release)
    Policy *policy = policy_without_credentials(plan->policy, &credentials, err);
    if (!policy || policy_add(policy, OPT_WORKDIR, plan->workdir, NULL, NULL, err) < 0)
        return NULL;
    return workspace_draft(policy, program, err);
}

static void kept_run_free(KeptRun *run)
{
    close_fd(&run->mark);
    store_unlock(&run->gate);
    store_close(run->store);
    free(run);
}

/* Takes `draft`, which is NULL after a failure. */
static KeptRun *kept_run_in(Store *draft, Error *err)
{
    KeptRun *run = draft ? allocate(sizeof *run, err) : NULL;
    if (!run) {
        store_close(draft);
        return NULL;
    }
    *run = (KeptRun){draft, {draft->path, draft->folder, true, name_early, run}, .mark = -1};
    if ((run->gate = store_lock(draft, LOCK_GATE, err)) >= 0) {
        run->mark = openat(draft->folder, MARK, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
        if (run->mark >= 0 && flock(run->mark, LOCK_EX) == 0)
            return run;
        fail_errno_as(err, "state", "write to %s", draft->path);
    }
    kept_run_free(run);
    return NULL;
}

KeptRun *kept_run_new(const Plan *plan, const char *program, Error *err)
{
    return kept_run_in(make_draft(plan, program, err), err);
}

/* Unlike workspace_draft, this does not ask whether a sandbox could have that workdir. */
static Store *make_plain_draft(const char *state, const char *source, Error *err)
{
    AUTO_JSON json_t *record =
        json_pack("{si sI s{so sb} s[] s[] s[] s{}}", "format", STORE_FORMAT, "created",
                  (json_int_t)time_spec(time_now()).tv_sec, "policy", "workdir", json_exact(source),
                  "cow", true, "environment", "withheld", "sources", "sections");
    AUTO_STORE Store *draft = check_memory(record, err) ? store_draft(state, err) : NULL;
    return !draft || record_write(draft, record, err) < 0 ? NULL : TAKE(draft);
}

KeptRun *kept_run_for_held(const char *source, Time since, int *files, Error *err)
{
    KeptRun *run = kept_run_in(make_plain_draft(NULL, source, err), err);
    if (!run)
        return NULL;
    run->held = true;
    run->since = since;
    if ((*files = overlays_add_held_layer(run->store->folder, source, err)) >= 0)
        return run;
    kept_run_free(run);
    return NULL;
}

KeptRun *kept_run_for_undo(const char *state, const char *source, Error *err)
{
    KeptRun *run = kept_run_in(make_plain_draft(state, source, err), err);
    if (!run || give_name(run, err) == 0)
        return run;
    kept_run_free(run);
    return NULL;
}

const Store *kept_run_store(const KeptRun *run)
{
    return run->store;
}

void kept_run_close(KeptRun *run)
{
    Error ignored;
    if (store_is_unchanged(run->store->folder, &ignored) == 1)
        remove_store(run);
    kept_run_free(run);
}

const Keeping *kept_run_keeping(const KeptRun *run)
{
    return &run->keeping;
}

/* Left in the layer, a file that was only touched would be in conflict once the host edits it. */
static void drop_touched(const Changes *changes)
{
    each_part (part, changes)
        vec_each (path, &part->touched)
            best_effort(layer_remove(&part->layers, 0, *path));
}

static void add_note(Result *result, const char *lead, const char *text)
{
    AUTO_BUF Buf line = {0};
    buf_printf(&line, "%s%s", lead, text);
    json_array_append_new(result->notes, json_text(buf_text(&line)));
}

static void tell(Result *result, const char *name, const Counts *counts)
{
    json_t *summary = counts ? counts_to_json(counts) : json_object();
    json_object_set_new(summary, "name", json_text(name));
    json_object_set_new(result->extra, "changes", summary);

    AUTO_BUF Buf line = {0};
    if (counts)
        counts_describe(counts, &line);
    if (name)
        buf_printf(&line, "%s kept as %s", counts ? ";" : "the changes are", name);
    add_note(result, "", buf_text(&line));
    if (!name)
        return;
    add_note(result, "  hutch diff ", name);
    add_note(result, "  hutch apply ", name);
    add_note(result, "  hutch discard ", name);
}

void kept_run_finish(KeptRun *run, Result *result)
{
    if (!run)
        return;
    Error err;
    Counts counts;
    AUTO_CHANGES Changes changes = CHANGES_INIT;
    bool counted =
        (!run->held || overlays_seal_held_layer(run->store->folder, run->since, &err) == 0) &&
        changes_scan(&changes, run->store->folder, &err) == 0 &&
        counts_of(&changes, &counts, &err) == 0;
    bool keep = !counted || changes_count(&changes) > 0;
    if (keep)
        drop_touched(&changes);
    if (((keep && give_name(run, &err) < 0) || !counted) && result)
        json_array_append_new(result->warnings, json_text(err.message));
    if (!keep && run->named)
        remove_store(run);
    if (result && (!keep || run->named))
        tell(result, keep ? run->store->name : NULL, counted ? &counts : NULL);
    kept_run_free(run);
}

bool store_is_kept_run(const Store *store)
{
    return faccessat(store->folder, MARK, F_OK, 0) == 0;
}

const char *kept_run_find_held(Arena *arena)
{
    Error ignored;
    AUTO_VEC Strings names = {0};
    const char *found = NULL;
    best_effort(store_list(NULL, arena, &names, &ignored));
    vec_each (name, &names) {
        AUTO_STORE Store *store = store_open(NULL, *name, &ignored);
        AUTO_STACK Stack stack = STACK_INIT;
        if (!store || stack_open(&stack, store->folder, false, &ignored) < 0 || !stack.only_held)
            continue;
        if (found)
            return NULL;
        found = *name;
    }
    return found;
}

int kept_run_check_ended(const Store *store, Error *err)
{
    AUTO_CLOSE int mark = openat(store->folder, MARK, O_RDONLY | O_CLOEXEC);
    if (mark < 0 || flock(mark, LOCK_SH | LOCK_NB) == 0 || errno != EWOULDBLOCK)
        return 0;
    fail(err, "busy", "the command of %s is still running", store->name);
    return with_fix(err, "wait for its end; `hutch diff %s` works meanwhile", store->name);
}
