#include "base/text.h"
#include "tools/files/encoding.h"
#include "tools/files/inside.h"
#include "tools/files/replace.h"
#include "tools/run/report.h"

/* Some encodings have two spellings for one character, and converting back would choose one. */
static int check_round_trip(const Encoding *encoding, const Buf *content, const Buf *text,
                            Error *err)
{
    AUTO_BUF Buf again = {0};
    int outcome = encoding_encode(encoding, text, &again, err);
    if (outcome < 0 && !same(err->code, "encoding"))
        return -1;
    if (outcome == 0 && again.size == content->size &&
        memcmp(buf_text(&again), buf_text(content), again.size) == 0)
        return 0;
    fail(err, "encoding", "saving it as %s would change bytes outside the edit", encoding->name);
    return with_fix(err, "try another `encoding`, or change its bytes with python");
}

static int edit_content(const ToolCall *call, const Buf *content, Replacement *replacement,
                        Buf *out, Error *err)
{
    AUTO_BUF Buf before = {0};
    AUTO_BUF Buf after = {0};
    Encoding encoding = encoding_of_file(call, content);
    if (encoding_decode(&encoding, content, &before, err) < 0)
        return -1;
    if (strlen(buf_text(&before)) != before.size) {
        fail(err, "binary", "this is not a text file");
        return with_fix(err, "change it with python; for UTF-16 without a byte-order mark, give "
                             "the argument `encoding`");
    }
    replacement->is_opaque = encoding.is_assumed && !utf8_is_valid(buf_text(&before), before.size);
    if (replace_text(&after, &before, replacement, err) < 0)
        return same(err->code, "encoding") ? encoding_advise(err) : -1;
    if (check_round_trip(&encoding, content, &before, err) < 0)
        return -1;
    return encoding_encode(&encoding, &after, out, err);
}

static json_t *edit_file(const ToolCall *call, const char *path, Replacement *replacement,
                         Error *err)
{
    AUTO_BUF Buf before = {0};
    AUTO_BUF Buf after = {0};
    if (inside_load(path, &before, MOST_DECODED, err) < 0)
        return NULL;
    if (edit_content(call, &before, replacement, &after, err) == 0)
        return inside_save(path, &after, err);
    error_add_context(err, "%s", path);
    return NULL;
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

static json_t *run_edit(const ToolCall *call, Error *err)
{
    AUTO_ARENA Arena arena = {0};
    const char *path = inside_path(call, &arena);
    Replacement replacement = {
        .old = call_text(call, "old_string"),
        .new = call_text(call, "new_string"),
        .all = call_flag(call, "replace_all"),
        .most_size = (size_t)2 * MOST_DECODED,
    };
    if (check_replacement(&replacement, err) < 0)
        return NULL;
    AUTO_JSON json_t *saved = edit_file(call, path, &replacement, err);
    if (!saved)
        return inside_advise(err);

    AUTO_BUF Buf text = {0};
    if (replacement.count == 1)
        buf_printf(&text, "replaced the text at line %zu of ", replacement.first_line);
    else
        buf_printf(&text, "replaced %zu matches, from line %zu on, in ", replacement.count,
                   replacement.first_line);
    text_add_printable(&text, path);
    return inside_saved_reply(saved, &text,
                              json_pack("{so sI sI}", "path", json_text(path), "replacements",
                                        (json_int_t)replacement.count, "line",
                                        (json_int_t)replacement.first_line));
}

static const Parameter edit_parameters[] = {
    {"path", PARAMETER_NAME, true, "Absolute, or relative to the working folder."},
    {"old_string", PARAMETER_TEXT, true,
     "The exact text, with its indentation and without read's line numbers."},
    {"new_string", PARAMETER_TEXT, true, "What takes its place."},
    {"replace_all", PARAMETER_FLAG, false, "Replace every match."},
    ENCODING_PARAMETER,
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
                     "\"line\": {\"type\": \"integer\"}, " NOTE_SCHEMA_FIELDS "}",
    .run_confined = run_edit,
};
