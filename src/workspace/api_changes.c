/* The public functions of hutch/changes.h, which only translate. */
#include "base/export.h"
#include "hutch/changes.h"
#include "workspace/handle.h"
#include "workspace/operation.h"

typedef struct {
    Buf text;
    Buf notes;
    bool is_for_screen;
} Collected;

static int collect(void *listener, const Buf *text, Error *err)
{
    Collected *all = listener;
    if (all->text.size + text->size > GIB) {
        fail(err, "too_large", "the patch has more than 1 GiB");
        return with_fix(err, "ask for fewer paths");
    }
    buf_add(&all->text, buf_text(text), text->size);
    return text->failed ? fail_memory(err) : 0;
}

static void collect_note(void *listener, const char *line)
{
    buf_printf(&((Collected *)listener)->notes, "%s\n", line);
}

/* Takes `arguments`. `out` is NULL unless the answer is text. */
static json_t *on_paths(Sandbox *sandbox, const char *name, const char *const *paths,
                        json_t *arguments, Collected *out, Error *err)
{
    AUTO_JSON json_t *owned = arguments;
    /* A list that came out empty must not apply or discard everything. */
    if (paths && !*paths)
        return operation_done(
            fail(err, "usage", "the list of paths is empty; NULL stands for all"));
    OperationCall call =
        OPERATION_CALL(.workspace = sandbox, .words = {(const char **)paths}, .arguments = owned,
                       .write = collect, .note = out ? collect_note : NULL, .listener = out,
                       .text_is_on_screen = out && out->is_for_screen);
    while (paths && paths[call.words.count])
        call.words.count++;
    return owned ? operation_run(name, &call, err) : operation_done(fail_memory(err));
}

static char *diff(Sandbox *sandbox, const char *const *paths, unsigned flags, bool stat,
                  char **notes, Error **error)
{
    Error err;
    if (check_flags(flags, HUTCH_DIFF_DISPLAY | HUTCH_DIFF_COLOR, &err) < 0)
        return export_pointer(NULL, &err, error);
    Collected all = {.is_for_screen = flags};
    json_t *arguments =
        json_pack("{sb ss}", "stat", stat, "color", flags & HUTCH_DIFF_COLOR ? "always" : "never");
    int status = operation_status(on_paths(sandbox, "diff", paths, arguments, &all, &err));
    AUTO_BUF Buf text = all.text;
    AUTO_BUF Buf remarks = all.notes;
    AUTO_FREE char *patch =
        status < 0 ? export_pointer(NULL, &err, error) : export_text(&text, &err, error);
    return !patch || (notes && !(*notes = export_text(&remarks, &err, error))) ? NULL : TAKE(patch);
}

char *hutch_diff(hutch_sandbox *sandbox, const char *const *paths, unsigned flags, char **notes,
                 hutch_error **error)
{
    return diff(sandbox, paths, flags, false, notes, error);
}

char *hutch_diff_stat(hutch_sandbox *sandbox, const char *const *paths, hutch_error **error)
{
    return diff(sandbox, paths, 0, true, NULL, error);
}

char *hutch_diff_json(hutch_sandbox *sandbox, const char *const *paths, hutch_error **error)
{
    Error err;
    return export_json(on_paths(sandbox, "changes", paths, json_object(), NULL, &err), &err, error);
}

char *hutch_apply(hutch_sandbox *sandbox, const char *const *paths, unsigned flags,
                  hutch_error **error)
{
    Error err;
    unsigned known = HUTCH_APPLY_GIT_CONFIG | HUTCH_APPLY_FORCE | HUTCH_APPLY_DELETE_HISTORY;
    if (check_flags(flags, known, &err) < 0)
        return export_pointer(NULL, &err, error);
    json_t *arguments =
        json_pack("{sb sb sb}", "allow-git-config", flags & HUTCH_APPLY_GIT_CONFIG, "force",
                  flags & HUTCH_APPLY_FORCE, "delete-history", flags & HUTCH_APPLY_DELETE_HISTORY);
    return export_json(on_paths(sandbox, "apply", paths, arguments, NULL, &err), &err, error);
}

int hutch_discard(hutch_sandbox *sandbox, const char *const *paths, hutch_error **error)
{
    Error err;
    json_t *answer = on_paths(sandbox, "discard", paths, json_object(), NULL, &err);
    return export_status(operation_status(answer), &err, error);
}

static char *undo(Sandbox *sandbox, const char *name, unsigned flags, Error **error)
{
    Error err;
    if (check_flags(flags, HUTCH_APPLY_FORCE, &err) < 0)
        return export_pointer(NULL, &err, error);
    json_t *arguments = json_pack("{sb}", "force", flags);
    return export_json(workspace_operate(sandbox, "undo", name, arguments, &err), &err, error);
}

char *hutch_undo(hutch_sandbox *sandbox, unsigned flags, hutch_error **error)
{
    /* Without the empty name, a NULL would undo whatever was last applied in this folder. */
    return undo(sandbox, "", flags, error);
}

char *hutch_workspace_undo(const char *name, unsigned flags, hutch_error **error)
{
    return undo(NULL, name, flags, error);
}

static int on_tag(Sandbox *sandbox, const char *name, const char *tag, unsigned flags,
                  Error **error)
{
    Error err;
    if (check_flags(flags, HUTCH_REPLACE, &err) < 0)
        return error_export(&err, error);
    json_t *answer =
        workspace_operate(sandbox, name, tag, json_pack("{sb}", "replace", flags), &err);
    return export_status(operation_status(answer), &err, error);
}

int hutch_snapshot(hutch_sandbox *sandbox, const char *tag, unsigned flags, hutch_error **error)
{
    return on_tag(sandbox, "snapshot.take", tag, flags, error);
}

int hutch_restore(hutch_sandbox *sandbox, const char *tag, hutch_error **error)
{
    return on_tag(sandbox, "restore", tag, 0, error);
}

int hutch_snapshot_delete(hutch_sandbox *sandbox, const char *tag, hutch_error **error)
{
    return on_tag(sandbox, "snapshot.delete", tag, 0, error);
}

char *hutch_snapshot_list(hutch_sandbox *sandbox, hutch_error **error)
{
    Error err;
    json_t *list = workspace_operate(sandbox, "snapshot.list", NULL, json_object(), &err);
    return export_json(list, &err, error);
}

hutch_sandbox *hutch_fork_snapshot(hutch_sandbox *sandbox, const char *tag, const char *name,
                                   hutch_error **error)
{
    Error err;
    AUTO_STORE Store *store = workspace_store(sandbox, &err);
    AUTO_STORE Store *fork = store ? workspace_fork(store, tag, name, &err) : NULL;
    const Handle *original = fork ? handle_of(sandbox, &err) : NULL;
    return export_pointer(original ? handle_attach(fork, &original->credentials, &err) : NULL, &err,
                          error);
}

hutch_sandbox *hutch_fork(hutch_sandbox *sandbox, const char *name, hutch_error **error)
{
    return hutch_fork_snapshot(sandbox, NULL, name, error);
}
