#include "tools/run/report.h"

#include "base/path.h"
#include "base/text.h"
#include "tools/files/image.h"
#include "tools/limits.h"
#include "tools/run/clip.h"
#include "workspace/files.h"

enum {
    FILES_NAMED = 20,
    MOST_NAMED_IN_ONE_LEVEL = 100,
};

void report_warn(Result *result, const char *text)
{
    json_array_append_new(result->warnings, json_text(text));
}

void report_add_note(json_t *reply, const Error *problem)
{
    AUTO_BUF Buf note = {0};
    buf_printf(&note, "%s%s%s", problem->message, problem->fix[0] ? "; " : "", problem->fix);
    json_t *text = json_text(buf_text(&note));
    json_array_append(json_object_get(json_object_get(reply, "structuredContent"), "warnings"),
                      text);
    json_array_append_new(json_object_get(reply, "content"),
                          json_pack("{ss so}", "type", "text", "text", text));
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
        buf_printf(text, "\ndenied: %s ", json_get_text(entry, "kind") ?: "");
        text_add_printable(text, json_get_text(entry, "target") ?: "");
        if (json_get_text(entry, "fix")) {
            buf_puts(text, "; only the user can allow it, with ");
            text_add_printable(text, json_get_text(entry, "fix"));
        }
    }
}

static void add_warning(Buf *text, const json_t *warning)
{
    buf_puts(text, "\nnote: ");
    text_add_printable(text, json_string_value(warning) ?: "");
}

static void add_warnings(Buf *text, const json_t *warnings)
{
    size_t index;
    json_t *warning;
    json_array_foreach (warnings, index, warning)
        add_warning(text, warning);
}

static bool is_standing(const Toolbox *toolbox, const json_t *warning)
{
    size_t index;
    json_t *enforcement;
    const json_t *profile = sandbox_ticket(toolbox->sandbox)->profile;
    json_array_foreach (json_object_get(profile, "warnings"), index, enforcement)
        if (json_equal(enforcement, warning))
            return true;
    return false;
}

void report_add_news(Buf *text, const Toolbox *toolbox, const json_t *warnings)
{
    size_t index;
    json_t *warning;
    json_array_foreach (warnings, index, warning)
        if (!is_standing(toolbox, warning))
            add_warning(text, warning);
}

json_t *report_file_reply(const Toolbox *toolbox, Buf *text, const Result *result,
                          json_t *structured)
{
    report_add_news(text, toolbox, result->warnings);
    json_object_set(structured, "warnings", result->warnings);
    json_object_update(structured, result->extra);
    return structured ? reply_new(text, structured) : NULL;
}

static size_t depth_of(const char *path)
{
    size_t depth = 0;
    for (; *path; path++)
        depth += *path == '/';
    return depth;
}

/* A build's inner files would crowd out its output, so a long list loses its deepest levels. */
static size_t deepest_named(const ChangedFiles *files)
{
    for (size_t depth = 0, named = 0;; depth++) {
        size_t level = 0;
        vec_each (file, files)
            level += depth_of(file->path) == depth;
        if (named > 0 && named + level > FILES_NAMED)
            return depth - 1;
        named += level;
        if (named == files->count)
            return depth;
    }
}

static json_t *list_files(Buf *text, const Span *span)
{
    json_t *paths = json_array();
    size_t deepest = deepest_named(&span->files);
    size_t named = 0;
    size_t deeper = 0;
    vec_each (file, &span->files) {
        json_array_append_new(paths, json_text(file->path));
        deeper += depth_of(file->path) > deepest;
        if (depth_of(file->path) > deepest || named == MOST_NAMED_IN_ONE_LEVEL)
            continue;
        buf_puts(text, named++ ? ", " : "\nfiles made or changed: ");
        text_add_printable(text, file->path);
    }
    if (named + deeper < span->files.count)
        buf_printf(text, ", and %zu more", span->files.count - named);
    else if (deeper > 0)
        buf_printf(text, ", and %zu in deeper folders", deeper);
    if (span->incomplete)
        buf_puts(text, named ? " (and perhaps others)" : "\nfiles made or changed: not known");
    return paths;
}

void report_add_output(Buf *text, const char *name, const Buf *output)
{
    if (output->size == 0)
        return;
    bool line_is_open = text->size > 0 && text->data[text->size - 1] != '\n';
    buf_printf(text, "%s--- %s ---\n", line_is_open ? "\n" : "", name);
    buf_add(text, output->data, output->size);
}

/* Each stream has half of the room, and whatever the other leaves unused. */
static json_t *clip_streams(Toolbox *toolbox, Result *result)
{
    const size_t room = TOOL_OUTPUT_CHARACTERS;
    size_t taken[2];
    for (size_t i = 0; i < 2; i++) {
        const Buf *kept = &result->output[i].kept;
        taken[i] = MIN(count_characters(buf_text(kept), kept->size, room), room / 2);
    }
    json_t *stdout_file = clip_output(toolbox, &result->output[0], room - taken[1]);
    json_t *stderr_file = clip_output(toolbox, &result->output[1], room - taken[0]);
    return json_pack("{so so}", "stdout_file", stdout_file, "stderr_file", stderr_file);
}

static void attach_images(Toolbox *toolbox, json_t *reply, ChangeSearch *search)
{
    const char *workdir = sandbox_plan(toolbox->sandbox)->workdir_at;
    size_t tried = 0;
    vec_each (file, &search->span.files) {
        if (!image_is_named(file->path) || file->size > IMAGE_MAX_SIZE ||
            tried++ >= IMAGES_MAX_COUNT)
            continue;
        AUTO_BUF Buf content = {0};
        Error err;
        const char *path = path_join(&search->span.arena, workdir, file->path);
        if (file_load(toolbox->sandbox, path, &content, IMAGE_MAX_SIZE, &err) == 0)
            best_effort(image_attach(reply, file->path, &content, &err));
    }
}

json_t *report_reply(Toolbox *toolbox, Result *result, ChangeSearch *search)
{
    if (!result)
        return NULL;
    change_search_end(search);
    AUTO_JSON json_t *saved = clip_streams(toolbox, result);

    AUTO_BUF Buf text = {0};
    add_end(&text, result);
    add_timeout_advice(&text, result, sandbox_plan(toolbox->sandbox));
    report_add_denied(&text, result->denied);
    add_warnings(&text, result->warnings);
    json_t *files = list_files(&text, &search->span);
    report_add_output(&text, "stdout", &result->output[0].kept);
    report_add_output(&text, "stderr", &result->output[1].kept);

    json_t *structured = result_to_json(result, true);
    json_object_update(structured, saved);
    json_object_set_new(structured, "files", files);
    json_object_set_new(structured, "files_truncated", json_boolean(search->span.incomplete));
    json_object_set_new(structured, "images", json_array());
    json_t *reply = structured ? reply_new(&text, structured) : NULL;
    if (result->status != STATUS_EXITED || result->exit_code != 0)
        reply_set_failed(reply);
    attach_images(toolbox, reply, search);
    return reply;
}
