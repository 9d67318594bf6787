#include "tools/run/report.h"

#include "base/text.h"
#include "tools/delegate.h"
#include "tools/run/redraw.h"
#include "tools/run/settings.h"

void report_warn(Result *result, const char *text)
{
    json_array_append_new(result->warnings, json_text(text));
}

static void add_end(Buf *text, const Result *result)
{
    if (result->status == STATUS_EXITED)
        buf_printf(text, "exit code %d", result->exit_code);
    else if (result->status == STATUS_SIGNALED)
        buf_printf(text, "ended by signal %d (%s)", result->signal, strsignal(result->signal));
    else
        buf_puts(text, status_name(result->status));

    AUTO_BUF Buf cause = {0};
    result_describe_end(result, &cause);
    if (cause.size == 0 && result->has_error)
        buf_puts(&cause, result->error.message);
    if (cause.size > 0) {
        buf_puts(text, ": ");
        text_add_printable(text, buf_text(&cause));
    }
    if (result->has_error && result->error.fix[0])
        buf_printf(text, "\nfix: %s", result->error.fix);
}

static void add_timeout_advice(Buf *text, const Result *result, const Plan *plan)
{
    if (!result->limit || !same(result->limit, "timeout"))
        return;
    if (plan->limits.timeout_us && result->limit_value >= plan->limits.timeout_us)
        buf_printf(text, "\nfix: work in smaller steps; the user allows a call at most %g s",
                   (double)plan->limits.timeout_us / 1e6);
    else
        buf_puts(text, "\nfix: pass a larger `timeout`, or use shell with `background`");
}

void report_add_denied(Buf *text, const json_t *denied)
{
    size_t index;
    json_t *entry;
    json_array_foreach (denied, index, entry) {
        const char *fix = json_get_text(entry, "fix");
        buf_printf(text, "\ndenied: %s%s ", json_get_text(entry, "kind") ?: "",
                   json_get_text(entry, "reason") ? ":" : "");
        text_add_printable(text,
                           json_get_text(entry, "reason") ?: json_get_text(entry, "target") ?: "");
        if (fix && starts_with(fix, "--read "))
            buf_puts(text, ", and may not exist outside either");
        if (fix) {
            buf_puts(text, strstr(fix, "--") ? "; only the user can allow it, with " : "; fix: ");
            text_add_printable(text, fix);
        }
    }
}

/* Leaves out those that are in `known`, which may be NULL. */
static void add_warnings(Buf *text, const json_t *warnings, const json_t *known)
{
    for (size_t i = 0; i < json_array_size(warnings); i++) {
        if (json_array_has(known, json_array_get(warnings, i)))
            continue;
        buf_puts(text, "\nnote: ");
        text_add_printable(text, json_text_at(warnings, i) ?: "");
    }
}

void report_add_news(Buf *text, const Toolbox *toolbox, const json_t *warnings)
{
    const json_t *profile = sandbox_ticket(toolbox->sandbox)->profile;
    add_warnings(text, warnings, json_object_get(profile, "warnings"));
}

json_t *report_stream(const char *key, const char *heading, const Output *output, size_t room)
{
    /* Either end is more than a reply can show, whatever characters it holds. */
    const size_t end = 4 * (room + 1);
    const Buf *kept = &output->kept;
    AUTO_BUF Buf ends = {0};
    /* What is left of redrawn lines is known only from all of them. */
    bool is_cut = kept->size > 2 * end && !redraw_is_needed(kept);
    if (is_cut) {
        buf_add(&ends, kept->data, end);
        buf_add(&ends, kept->data + kept->size - end, end);
    }
    return json_pack("{ss ss so sI sb}", "key", key, "heading", heading, "text",
                     json_raw(is_cut ? &ends : kept), "total", (json_int_t)output->total,
                     "truncated", output->truncated);
}

/* With an empty text for each stream, which hutch-tools fills in. */
static json_t *result_fields(const Result *result)
{
    Result bare = *result;
    bare.output[0].kept = bare.output[1].kept = (Buf){0};
    return result_to_json(&bare, true);
}

static void add_shown(json_t *request, const Shown *shown)
{
    json_object_update_new(request,
                           json_pack("{sO* sO* sb}", "results", shown->results, "exception",
                                     shown->exception, "is_cell", shown->is_cell));
}

json_t *report_reply(Toolbox *toolbox, const ToolCall *call, const Result *result,
                     ChangeSearch *search, const Shown *shown)
{
    if (!result)
        return NULL;
    change_search_end(search);
    json_t *files = json_array();
    vec_each (file, &search->span.files)
        json_array_append_new(
            files, json_pack("[oI]", json_string_nocheck(file->path), (json_int_t)file->size));

    const Plan *plan = sandbox_plan(toolbox->sandbox);
    AUTO_BUF Buf head = {0};
    add_end(&head, result);
    add_timeout_advice(&head, result, plan);
    report_add_denied(&head, result->denied);
    add_warnings(&head, result->warnings, NULL);

    size_t room = call_room(call);
    json_t *request = json_pack(
        "{so so s[oo] sb so so sb sI sb}", "head", json_raw(&head), "fields", result_fields(result),
        "streams", report_stream("stdout", "stdout", &result->output[0], room),
        report_stream("stderr", "stderr", &result->output[1], room), "failed",
        result->status != STATUS_EXITED || result->exit_code != 0, "files", files, "workdir",
        json_string_nocheck(plan->workdir_at
                                ?: plan->image ? plan->cwd
                                               : ""),
        "incomplete", search->span.incomplete, "room", (json_int_t)room, "is_brief",
        (call->flags & CALL_IS_BRIEF) != 0);
    if (shown)
        add_shown(request, shown);
    Error err;
    json_t *reply = delegate_render(toolbox, request, result->output, &err);
    if (!reply)
        with_context(&err, "the command has run (%.200s), but its output is lost", buf_text(&head));
    return reply ?: reply_from_error(&err);
}
