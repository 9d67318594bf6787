#include "workspace/review/review.h"

#include "base/path.h"
#include "changes/clutter.h"
#include "changes/hold.h"
#include "changes/image_root.h"
#include "policy/resolve.h"
#include "workspace/review/root_diff.h"

int review_workdir(const Store *store, Arena *arena, Workdir *out, Error *err)
{
    CLEANUP(policy_release) Policy *policy = record_read_policy(store, err);
    if (!policy)
        return -1;
    const char *workdir = policy_text(policy, OPT_WORKDIR);
    bool has_image = policy_has(policy, OPT_IMAGE);
    *out = (Workdir){
        .store = store->folder, .private = workdir || has_image ? NULL : STORE_WORK, .pause = -1};
    if (!workdir || (has_image && !policy_flag(policy, OPT_COW)))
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

const char *review_source(const Store *store, Arena *arena, Error *err)
{
    Workdir workdir;
    if (review_workdir(store, arena, &workdir, err) < 0)
        return NULL;
    if (!workdir.source && !workdir.private) {
        fail(err, "not_cow", "the workspace has changed only its image, and no folder of yours");
        with_fix(err, "take files out with `hutch cp`, or keep all with `hutch image commit`");
    } else if (!workdir.source) {
        fail(err, "not_cow", "the workspace is not copy-on-write: its workdir is a private folder");
        with_fix(err, "take files out with `hutch cp`, or create a workspace with --cow");
    }
    return workdir.source;
}

int review_scan(const OperationCall *call, bool strict, Changes *out, Error *err)
{
    AUTO_ARENA Arena arena = {0};
    const char *source = review_source(call->store, &arena, err);
    if (!source || changes_scan(out, call->store->folder, err) < 0)
        return -1;
    return changes_choose(out, source, &call->words, strict, err);
}

int review_scan_for_diff(const Store *store, const char *since, Changes *out, Error *err)
{
    AUTO_ARENA Arena arena = {0};
    Workdir workdir;
    if (review_workdir(store, &arena, &workdir, err) < 0)
        return -1;
    if (subids_entered())
        return since
                   ? fail(err, "usage", "the root is compared with its image, not with a snapshot")
                   : image_root_scan(out, store->state, store->folder, err);
    if (workdir.private)
        return changes_scan_private(out, store->folder, workdir.private,
                                    path_join(&arena, store->path, workdir.private), since, err);
    if (since)
        return fail(
            err, "usage",
            "a copy-on-write workdir is compared with the real folder, not with a snapshot");
    if (changes_scan(out, store->folder, err) < 0)
        return -1;
    if (out->host < 0)
        out->stack.source = arena_copy(&out->arena, workdir.source);
    return 0;
}

static int scan_for_call(const OperationCall *call, Changes *out, Error *err)
{
    return review_scan_for_diff(call->store, operation_value(call, "from"), out, err) < 0
               ? -1
               : changes_choose(out, out->stack.source, &call->words, true, err);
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

json_t *op_changes(OperationCall *call, Error *err)
{
    if (root_diff_is_meant(call))
        return root_diff_ask("changes", call, err);
    AUTO_CHANGES Changes changes = CHANGES_INIT;
    return scan_for_call(call, &changes, err) < 0 ? NULL : report_json(&changes, err);
}

typedef struct {
    const OperationCall *call;
    bool displayed;
    bool colour;
} Screen;

static int choose_screen(const OperationCall *call, Screen *out, Error *err)
{
    const char *when = operation_value(call, "color") ?: "auto";
    if (!same(when, "auto") && !same(when, "always") && !same(when, "never"))
        return fail(err, "usage", "--color takes auto, always or never, not \"%s\"", when);
    bool colour = same(when, "always") ||
                  (same(when, "auto") && call->text_is_on_screen && !*(getenv("NO_COLOR") ?: "") &&
                   !same(getenv("TERM") ?: "", "dumb"));
    *out = (Screen){call, call->text_is_on_screen || colour, colour};
    return 0;
}

static int write_piece(void *context, const Buf *patch, Error *err)
{
    const Screen *screen = context;
    AUTO_BUF Buf text = {0};
    if (screen->displayed)
        patch_add_displayed(&text, patch, screen->colour);
    return screen->call->write(screen->call->listener, screen->displayed ? &text : patch, err);
}

static int write_changes(const OperationCall *call, const Changes *changes, Screen screen,
                         Error *err)
{
    AUTO_BUF Buf text = {0};
    bool with_git = paths_name_git(&call->words);
    if (operation_flag(call, "stat"))
        return report_stat(changes, 0, with_git, &text, err)
                   ?: call->write(call->listener, &text, err);
    PatchRequest request = {screen.displayed ? PATCH_NO_BINARY : 0, with_git, write_piece, &screen};
    if (report_patch(changes, &request, &text, err) < 0)
        return -1;
    for (const char *line = buf_text(&text), *end; (end = strchr(line, '\n')); line = end + 1)
        operation_note(call, "%.*s", (int)(end - line), line);
    return text.failed ? fail_memory(err) : 0;
}

json_t *op_diff(OperationCall *call, Error *err)
{
    if (root_diff_is_meant(call))
        return root_diff_ask("diff", call, err);
    if (operation_flag(call, "stat") && operation_flag(call, "json"))
        return operation_done(fail(err, "usage", "give either --stat or --json"));
    Screen screen;
    if (choose_screen(call, &screen, err) < 0)
        return NULL;
    if (operation_flag(call, "json"))
        return op_changes(call, err);
    AUTO_CHANGES Changes changes = CHANGES_INIT;
    if (scan_for_call(call, &changes, err) < 0 || write_changes(call, &changes, screen, err) < 0)
        return NULL;
    /* A reviewer is shown all that `apply` would write, so this only tells how to have less. */
    AUTO_BUF Buf names = {0};
    if (call->words.count == 0 && call->notes_are_on_screen && !changes.is_private)
        clutter_leave_out(&changes, "", &names);
    if (names.size > 0)
        operation_note(call,
                       "packages or caches among these: %s; `hutch discard %s PATH...` drops them",
                       buf_text(&names), call->store->name);
    return json_null();
}
