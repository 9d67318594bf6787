/* The model may look at its changes, and take and restore snapshots. Only the user applies. */
#include "base/path.h"
#include "changes/clutter.h"
#include "keeper/changes.h"
#include "tools/limits.h"
#include "tools/toolbox.h"
#include "workspace/review/review.h"
#include "workspace/review/root_diff.h"

enum {
    TAGS_SHOWN = 50
};

/* Cuts at the end of a line where there is one. Returns whether it did cut. */
static bool cut_to_size(Buf *text)
{
    if (text->size <= TOOL_OUTPUT_CHARACTERS)
        return false;
    const char *feed = memrchr(text->data, '\n', TOOL_OUTPUT_CHARACTERS);
    buf_resize(text, feed ? (size_t)(feed + 1 - text->data) : TOOL_OUTPUT_CHARACTERS);
    buf_puts(text, "[cut short: ask for one path, or for stat]\n");
    return true;
}

static int collect(void *text, const Buf *patch, Error *err UNUSED)
{
    buf_add(text, buf_text(patch), MIN(patch->size, TOOL_OUTPUT_CHARACTERS + 1));
    return ((Buf *)text)->size > TOOL_OUTPUT_CHARACTERS;
}

/* The model knows the workdir by its place inside. In an image, all other paths are the root's. */
static int add_path(const Keeper *keeper, const char *given, Arena *arena, Strings *out, Error *err)
{
    const Plan *plan = sandbox_plan(keeper->sandbox);
    const char *path = path_clean(arena, path_join(arena, plan->cwd, given));
    bool has_diff = !plan->image || policy_flag(plan->policy, OPT_COW);
    if (has_diff && path_within(path, plan->workdir_at))
        path = arena_printf(arena, "./%s", path_below(path, plan->workdir_at));
    else if (!plan->image)
        return fail(err, "usage", "%s is not in the workdir %s", given, plan->workdir_at);
    return vec_push(out, path) && !arena->failed ? 0 : fail_memory(err);
}

static void leave_out_clutter(Changes *changes, const Strings *paths, Buf *notes)
{
    AUTO_BUF Buf names = {0};
    const char *path = paths->count ? paths->items[0] : "/";
    clutter_leave_out(changes, path_below(path, *path == '/' ? "/" : "."), &names);
    if (names.size > 0)
        buf_printf(notes,
                   "left out, being packages or caches: %s; the user sees these too, and `path` "
                   "shows one\n",
                   buf_text(&names));
}

json_t *changes_diff_for_model(OperationCall *call, Error *err)
{
    const Strings *paths = &call->words;
    AUTO_CHANGES Changes changes = CHANGES_INIT;
    Counts counts;
    /* Not strictly, or the answer would tell which hidden files the host has. */
    if (review_scan_for_diff(call->store, NULL, &changes, err) < 0 ||
        changes_choose(&changes, changes.stack.source, paths, false, err) < 0 ||
        counts_of(&changes, &counts, err) < 0)
        return NULL;

    AUTO_BUF Buf text = {0};
    AUTO_BUF Buf notes = {0};
    leave_out_clutter(&changes, paths, &notes);
    PatchRequest request = {PATCH_NO_BINARY | PATCH_FOR_SANDBOX, paths_name_git(paths), collect,
                            &text};
    if ((operation_flag(call, "stat")
             ? report_stat(&changes, request.flags, request.with_git, &text, err)
             : report_patch(&changes, &request, &notes, err)) < 0)
        return NULL;
    bool truncated = cut_to_size(&text);
    buf_puts(&text, text.size + notes.size ? buf_text(&notes) : "no changes");

    json_t *result = counts_to_json(&counts);
    json_object_set_new(result, "diff", json_text(buf_text(&text)));
    json_object_set_new(result, "truncated", json_boolean(truncated));
    return reply_new(&text, result);
}

static json_t *run_diff(Toolbox *toolbox, const ToolCall *call, Error *err)
{
    const Keeper *keeper = toolbox_state(toolbox, call->name);
    const char *path = call_text(call, "path");
    AUTO_ARENA Arena arena = {0};
    AUTO_VEC Strings paths = {0};
    AUTO_JSON json_t *flags = check_memory(json_pack("{sb}", "stat", call_flag(call, "stat")), err);
    if (!flags || (path && add_path(keeper, path, &arena, &paths, err) < 0))
        return NULL;
    OperationCall diff = OPERATION_CALL(.store = keeper->store, .words = paths, .arguments = flags);
    return root_diff_is_meant(&diff) ? root_diff_ask(NULL, &diff, err)
                                     : changes_diff_for_model(&diff, err);
}

/* Adds the newest tags to the text, and gives them as an array. */
static json_t *list_tags(const Keeper *keeper, Buf *text)
{
    Error ignored;
    AUTO_JSON json_t *all = review_snapshots(keeper->store, &ignored);
    size_t count = json_array_size(all);
    json_t *tags = json_array();
    buf_puts(text, count ? "snapshots, oldest first:" : "there are no snapshots");
    for (size_t i = count - MIN(count, TAGS_SHOWN); i < count; i++) {
        json_t *tag = json_object_get(json_array_get(all, i), "tag");
        json_array_append(tags, tag);
        buf_printf(text, " %s", json_string_value(tag));
    }
    return tags;
}

static json_t *reply_with_tags(const Keeper *keeper, Buf *text)
{
    json_t *tags = list_tags(keeper, text);
    return reply_new(text, json_pack("{so}", "snapshots", tags));
}

static json_t *run_snapshot(Toolbox *toolbox, const ToolCall *call, Error *err)
{
    const Keeper *keeper = toolbox_state(toolbox, call->name);
    const char *tag = call_text(call, "tag");
    AUTO_BUF Buf text = {0};
    if (tag && changes_take_snapshot(keeper, tag, err) < 0)
        return NULL;
    if (tag)
        buf_printf(&text, "took the snapshot %s\n", tag);
    return reply_with_tags(keeper, &text);
}

static json_t *run_restore(Toolbox *toolbox, const ToolCall *call, Error *err)
{
    const Keeper *keeper = toolbox_state(toolbox, call->name);
    const char *tag = call_text(call, "tag");
    AUTO_BUF Buf text = {0};
    int with_variables = changes_restore(keeper, tag, err);
    if (with_variables >= 0) {
        buf_printf(&text, "restored %s%s processes were ended\n", tag,
                   with_variables ? ", with the notebooks' variables; all other" : "; all");
        return reply_with_tags(keeper, &text);
    }
    if (same(err->code, "no_snapshot"))
        with_fix(err, "call snapshot without a tag to list them");
    return NULL;
}

#define TAGS_SCHEMA "{\"snapshots\": {\"type\": \"array\", \"items\": {\"type\": \"string\"}}}"

static const Tool diff_tool = {
    .name = "diff",
    .title = "Show changes",
    .description =
        "Shows your changes to the workdir as a patch: against the user's real files, which "
        "get them only when the user applies them, or in a workdir of your own against the last "
        "snapshot.",
    .traits = TOOL_READ_ONLY | TOOL_IDEMPOTENT,
    .parameters =
        (const Parameter[]){
            {"path", PARAMETER_TEXT, false, "Only this file or folder"},
            {"stat", PARAMETER_FLAG, false, "One line for each file instead"},
            {0},
        },
    .result_schema = "{\"diff\": {\"type\": \"string\"}, \"truncated\": {\"type\": \"boolean\"},"
                     " \"added\": {\"type\": \"integer\"}, \"modified\": {\"type\": \"integer\"},"
                     " \"deleted\": {\"type\": \"integer\"}, \"git\": {\"type\": \"integer\"}}",
    .run = run_diff,
};

static const Tool snapshot_tool = {
    .name = "snapshot",
    .title = "Take a snapshot",
    .description = "Remembers the workdir's files under a new tag, for restore. Everything keeps "
                   "running. The home folder and installed packages are not part of a snapshot.",
    .parameters =
        (const Parameter[]){
            {"tag", PARAMETER_TEXT, false,
             "Letters, digits and ._-; omit it to only list the tags"},
            {0},
        },
    .result_schema = TAGS_SCHEMA,
    .run = run_snapshot,
};

static const Tool restore_tool = {
    .name = "restore",
    .title = "Restore a snapshot",
    .description = "Puts the workdir's files back as they were at a snapshot, dropping all changes "
                   "since. It ends all jobs, and may empty /tmp. The notebooks' variables come "
                   "back too where they can; if not, the next cell says so.",
    .traits = TOOL_DESTRUCTIVE | TOOL_IDEMPOTENT,
    .parameters = (const Parameter[]){{"tag", PARAMETER_TEXT, true, "The snapshot's tag"}, {0}},
    .result_schema = TAGS_SCHEMA,
    .run = run_restore,
};

const Tool *const changes_tools[] = {&diff_tool, &snapshot_tool, &restore_tool, NULL};
