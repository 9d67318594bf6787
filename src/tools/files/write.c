/* The tools that change a file: write and edit. */
#include "base/path.h"
#include "base/text.h"
#include "tools/files/encoding.h"
#include "tools/files/inside.h"
#include "tools/files/replace.h"
#include "workspace/files.h"

enum {
    MOST_EDITED = 32 * MIB
};

/* The private home lies where the user's does, so a slip such as ../other/file seems to work. */
static bool is_in_private_home(const Plan *plan, const char *path, Arena *arena)
{
    const char *place = path_clean(arena, path_join(arena, plan->cwd, path));
    const Mount *holder = NULL;
    vec_each (mount, &plan->mounts)
        if (path_within(place, mount->target) &&
            (!holder || path_within(mount->target, holder->target)))
            holder = mount;
    return holder && same(holder->target, plan->home) && holder->origin == FROM_DEFAULT;
}

static json_t *run_write(Toolbox *toolbox, const ToolCall *call, Error *err)
{
    AUTO_ARENA Arena arena = {0};
    const char *path = inside_path(toolbox, call, &arena);
    size_t size;
    const char *content = call_bytes(call, "content", &size);
    pthread_mutex_lock(&toolbox->change_lock);
    int outcome = file_save(toolbox->sandbox, path, content, size, err);
    pthread_mutex_unlock(&toolbox->change_lock);
    if (outcome < 0)
        return inside_advise(err);

    AUTO_BUF Buf text = {0};
    buf_printf(&text, "wrote %zu byte%s to ", size, size == 1 ? "" : "s");
    text_add_printable(&text, path);
    if (is_in_private_home(sandbox_plan(toolbox->sandbox), path, &arena))
        buf_puts(&text, " (in your private home, which the user does not see)");
    return reply_new(&text,
                     json_pack("{so sI}", "path", json_text(path), "bytes", (json_int_t)size));
}

static int edit_content(Buf *out, const Buf *content, Replacement *replacement, Error *err)
{
    AUTO_BUF Buf before = {0};
    AUTO_BUF Buf after = {0};
    Encoding encoding = encoding_detect(buf_text(content), content->size);
    bool decoded = encoding_decode(&before, encoding, buf_text(content), content->size);
    if (before.failed)
        return fail_memory(err);
    if (!decoded || strlen(buf_text(&before)) != before.size) {
        fail(err, "binary", "this is not a text file");
        return with_fix(err, "change it with python");
    }
    if (replace_text(&after, &before, replacement, err) < 0)
        return -1;
    if (!encoding_encode(out, encoding, buf_text(&after), after.size)) {
        fail(err, "encoding", "new_string has a character that %s, the file's encoding, lacks",
             encoding_name(encoding));
        return with_fix(err, "avoid that character, or convert the file with iconv first");
    }
    return out->failed ? fail_memory(err) : 0;
}

static int edit_file(Sandbox *sandbox, const char *path, Replacement *replacement, Error *err)
{
    AUTO_BUF Buf before = {0};
    AUTO_BUF Buf after = {0};
    if (file_load(sandbox, path, &before, MOST_EDITED, err) < 0)
        return -1;
    if (edit_content(&after, &before, replacement, err) < 0)
        return with_context(err, "%s", path);
    return file_save(sandbox, path, buf_text(&after), after.size, err);
}

static int check_replacement(const Replacement *replacement, Error *err)
{
    if (!*replacement->old) {
        fail(err, "bad_argument", "old_string is empty");
        return with_fix(err, "to make a file, use write");
    }
    if (same(replacement->old, replacement->new))
        return fail(err, "bad_argument", "old_string and new_string are the same");
    return 0;
}

static json_t *run_edit(Toolbox *toolbox, const ToolCall *call, Error *err)
{
    AUTO_ARENA Arena arena = {0};
    const char *path = inside_path(toolbox, call, &arena);
    Replacement replacement = {
        .old = call_text(call, "old_string"),
        .new = call_text(call, "new_string"),
        .all = call_flag(call, "replace_all"),
        .most_size = (size_t)2 * MOST_EDITED,
    };
    if (check_replacement(&replacement, err) < 0)
        return NULL;
    pthread_mutex_lock(&toolbox->change_lock);
    int outcome = edit_file(toolbox->sandbox, path, &replacement, err);
    pthread_mutex_unlock(&toolbox->change_lock);
    if (outcome < 0)
        return inside_advise(err);

    AUTO_BUF Buf text = {0};
    if (replacement.count == 1)
        buf_printf(&text, "replaced the text at line %zu of ", replacement.first_line);
    else
        buf_printf(&text, "replaced %zu matches, from line %zu on, in ", replacement.count,
                   replacement.first_line);
    text_add_printable(&text, path);
    return reply_new(&text, json_pack("{so sI sI}", "path", json_text(path), "replacements",
                                      (json_int_t)replacement.count, "line",
                                      (json_int_t)replacement.first_line));
}

static const Parameter write_parameters[] = {
    {"path", PARAMETER_NAME, true, "Absolute, or relative to the working folder."},
    {"content", PARAMETER_BYTES, true, "All that the file will hold."},
    {0},
};

const Tool write_tool = {
    .name = "write",
    .title = "Write a file",
    .description = "Make a text file, with any missing folders, or replace all of one. To change a "
                   "part of a file, use edit.",
    .traits = TOOL_DESTRUCTIVE | TOOL_IDEMPOTENT,
    .parameters = write_parameters,
    .result_schema = "{\"path\": {\"type\": \"string\"}, \"bytes\": {\"type\": \"integer\"}}",
    .run = run_write,
};

static const Parameter edit_parameters[] = {
    {"path", PARAMETER_NAME, true, "Absolute, or relative to the working folder."},
    {"old_string", PARAMETER_TEXT, true,
     "The exact text, with its indentation and without read's line numbers."},
    {"new_string", PARAMETER_TEXT, true, "What takes its place."},
    {"replace_all", PARAMETER_FLAG, false, "Replace every match."},
    {0},
};

const Tool edit_tool = {
    .name = "edit",
    .title = "Edit a file",
    .description = "Replace exact text in a file. old_string must match once, unless replace_all "
                   "is set; otherwise nothing changes. The file keeps its encoding and line ends.",
    .traits = TOOL_DESTRUCTIVE,
    .parameters = edit_parameters,
    .result_schema = "{\"path\": {\"type\": \"string\"}, \"replacements\": {\"type\": \"integer\"},"
                     "\"line\": {\"type\": \"integer\"}}",
    .run = run_edit,
};
