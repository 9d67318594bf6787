/* A workspace's copy-on-write changes, and its snapshots. */
#include "http/api/api.h"
#include "http/api/body.h"
#include "http/served.h"
#include "workspace/review/review.h"
#include "workspace/review/undo.h"

/* The changes that a request is about. */
typedef struct {
    Store *store;
    json_t *body;
    Strings paths; /* none stands for all */
    Changes changes;
} Choice;

static void choice_free(Choice *choice)
{
    changes_free(&choice->changes);
    vec_free(&choice->paths);
    json_decref(choice->body);
    store_close(choice->store);
}

#define AUTO_CHOICE CLEANUP(choice_free)

/* An absolute path would be taken as one on the host, and ".." could probe for the workdir's. */
static int check_paths(const Strings *paths, Error *err)
{
    vec_each (each, paths) {
        const char *path = *each;
        if (!*path || *path == '/' || same(path, "..") || starts_with(path, "../") ||
            ends_with(path, "/..") || strstr(path, "/../"))
            return fail(err, "request", "\"%.200s\" must be relative to the workdir, without ..",
                        path);
    }
    return paths->failed ? fail_memory(err) : 0;
}

static int scan_by_query(Choice *choice, HttpCall *call, Error *err)
{
    const char *path = call_query(call, "path");
    if (path)
        vec_push(&choice->paths, path);
    if (check_paths(&choice->paths, err) < 0 || !(choice->store = served_store(call, err)))
        return -1;
    return review_scan(choice->store, &choice->paths, &choice->changes, err);
}

static int choose_by_body(Choice *choice, HttpCall *call, Error *err)
{
    choice->body = body_with_keys(call, (const char *[]){"paths", NULL}, err);
    const json_t *paths = json_object_get(choice->body, "paths");
    if (!choice->body || (paths && body_texts(paths, "paths", &choice->paths, err) < 0) ||
        check_paths(&choice->paths, err) < 0)
        return -1;
    choice->store = served_store(call, err);
    return choice->store ? 0 : -1;
}

int api_list_changes(HttpCall *call, Error *err)
{
    AUTO_CHOICE Choice choice = {.changes = CHANGES_INIT};
    json_t *report =
        scan_by_query(&choice, call, err) < 0 ? NULL : report_json(&choice.changes, err);
    return report ? call_reply_json(call, 200, report, err) : -1;
}

static int send_patch(void *call, const Buf *patch, Error *err)
{
    return call_stream(call, buf_text(patch), patch->size, err);
}

int api_get_patch(HttpCall *call, Error *err)
{
    AUTO_CHOICE Choice choice = {.changes = CHANGES_INIT};
    if (scan_by_query(&choice, call, err) < 0)
        return -1;
    call_begin_stream(call, "text/x-diff");
    AUTO_BUF Buf notes = {0}; /* the list of changes says the same */
    PatchRequest request = {0, paths_name_git(&choice.paths), send_patch, call};
    return report_patch(&choice.changes, &request, &notes, err) < 0 ? -1 : 0;
}

static int check_may_write_host(HttpCall *call, Error *err)
{
    if (call_site(call)->settings.allow_apply)
        return 0;
    fail(err, "ceiling", "this server's clients may not write changes to the host");
    return with_fix(err, "run `hutch apply` there, or start the server with --allow-apply");
}

/* Never what is held back, and never over the host's own edits: those are for a person to decide.
 */
int api_apply_changes(HttpCall *call, Error *err)
{
    AUTO_CHOICE Choice choice = {.changes = CHANGES_INIT};
    if (check_may_write_host(call, err) < 0 || choose_by_body(&choice, call, err) < 0 ||
        review_apply(choice.store, &choice.paths, (ApplyOptions){0}, &choice.changes, err) < 0)
        return -1;
    json_t *report = review_applied_json(&choice.changes, err);
    return report ? call_reply_json(call, 200, report, err) : -1;
}

/* An earlier workspace of the same name may have had another workdir. */
int api_undo_changes(HttpCall *call, Error *err)
{
    AUTO_ARENA Arena arena = {0};
    AUTO_CHOICE Choice choice = {.changes = CHANGES_INIT};
    if (check_may_write_host(call, err) < 0 ||
        !(choice.body = body_with_keys(call, (const char *[]){NULL}, err)) ||
        !(choice.store = served_store(call, err)))
        return -1;
    UndoQuery query = {choice.store->state, choice.store->name,
                       review_source(choice.store, &arena, err)};
    json_t *report = query.workdir ? review_undo(query, false, &choice.changes, err) : NULL;
    return report ? call_reply_json(call, 200, report, err) : -1;
}

int api_discard_changes(HttpCall *call, Error *err)
{
    AUTO_CHOICE Choice choice = {.changes = CHANGES_INIT};
    if (choose_by_body(&choice, call, err) < 0 ||
        review_discard(choice.store, &choice.paths, err) < 0)
        return -1;
    return call_reply_nothing(call);
}

int api_list_snapshots(HttpCall *call, Error *err)
{
    AUTO_STORE Store *store = served_store(call, err);
    json_t *list = store ? review_snapshots(store, err) : NULL;
    return list ? call_reply_json(call, 200, json_pack("{so}", "snapshots", list), err) : -1;
}

static int with_tag(HttpCall *call, int (*action)(const Store *, const char *, Error *), Error *err)
{
    AUTO_STORE Store *store = served_store(call, err);
    return !store || action(store, call_part(call, "tag"), err) < 0 ? -1 : call_reply_nothing(call);
}

static int take_or_replace(const Store *store, const char *tag, Error *err)
{
    return review_snapshot(store, tag, true, err);
}

int api_take_snapshot(HttpCall *call, Error *err)
{
    return with_tag(call, take_or_replace, err);
}

int api_delete_snapshot(HttpCall *call, Error *err)
{
    return with_tag(call, review_delete_snapshot, err);
}

int api_restore_snapshot(HttpCall *call, Error *err)
{
    return with_tag(call, review_restore, err);
}
