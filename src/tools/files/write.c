#include "base/io.h"
#include "base/text.h"
#include "tools/files/encoding.h"
#include "tools/files/inside.h"
#include "tools/run/report.h"

#define UTF8_MARK "\xef\xbb\xbf"

typedef struct {
    const ToolCall *call;
    const char *path;
    Buf old; /* the file's content, or its start; empty if there is none to be read */
    Buf new;
    Encoding encoding;
    bool adds_cr;
} Writing;

static void writing_free(Writing *writing)
{
    buf_free(&writing->old);
    buf_free(&writing->new);
}

/* If the path cannot be written either, the save will say why. */
static int load_old(Writing *writing, Error *err)
{
    Error why;
    if (inside_load(writing->path, &writing->old, MOST_DECODED, &why) == 0)
        return 0;
    if (why.errnum == EFBIG && writing->old.size >= MOST_DECODED)
        buf_resize(&writing->old, MOST_DECODED - utf8_unfinished(writing->old.data, MOST_DECODED));
    if (same(why.code, "file") && !is_passing_trouble(why.errnum))
        return 0;
    *err = why;
    return -1;
}

static bool is_text(const Buf *content)
{
    return strlen(buf_text(content)) == content->size;
}

static bool has_mostly_crlf(const Buf *text)
{
    long balance = 0;
    for (const char *at = buf_text(text); (at = strchr(at, '\n')); at++)
        balance += at > text->data && at[-1] == '\r' ? 1 : -1;
    return balance > 0 && is_text(text);
}

static int old_has_crlf(const Writing *writing, Error *err)
{
    Encoding encoding = encoding_of_file(writing->call, &writing->old);
    if (is_text(&writing->old))
        return has_mostly_crlf(&writing->old);
    AUTO_BUF Buf text = {0};
    Error why;
    if (encoding_decode(&encoding, &writing->old, &text, &why) < 0 && !same(why.code, "encoding")) {
        *err = why;
        return -1;
    }
    return has_mostly_crlf(&text);
}

/* Whoever reads the file expects its encoding, so UTF-8 replaces another only on request. */
static int check_encoding(const Writing *writing, const char *content, size_t size, Error *err)
{
    const Buf *old = &writing->old;
    if (!writing->encoding.is_assumed || !is_text(old) || utf8_is_valid(buf_text(old), old->size))
        return 0;
    for (size_t at = 0; at < size; at++) {
        if ((unsigned char)content[at] >= 0x80) {
            fail(err, "encoding", "the file is not UTF-8, and the content is not plain ASCII");
            return with_fix(err, "name its encoding in the argument `encoding` to keep it, such as "
                                 "CP1252, CP932 or GB18030; or give UTF-8 there to convert it");
        }
    }
    return 0;
}

/* A model never sees the byte-order mark or the CR of a line's end, so it cannot repeat them. */
static int make_content(Writing *writing, Error *err)
{
    size_t size;
    const char *content = call_bytes(writing->call, "content", &size);
    writing->encoding = encoding_to_write(writing->call, &writing->old);
    int adds_cr = memchr(content, '\r', size) ? 0 : old_has_crlf(writing, err);
    if (adds_cr < 0 || check_encoding(writing, content, size, err) < 0)
        return -1;
    AUTO_BUF Buf text = {0};
    size_t start =
        writing->encoding.mark && starts_with(content, UTF8_MARK) ? strlen(UTF8_MARK) : 0;
    for (const char *at = content + start, *end = content + size; at < end;) {
        const char *line_feed = adds_cr ? memchr(at, '\n', (size_t)(end - at)) : NULL;
        buf_add(&text, at, (size_t)((line_feed ?: end) - at));
        buf_puts(&text, line_feed ? "\r\n" : "");
        writing->adds_cr |= line_feed != NULL;
        at = line_feed ? line_feed + 1 : end;
    }
    if (text.failed)
        return fail_memory(err);
    return encoding_encode(&writing->encoding, &text, &writing->new, err);
}

static json_t *write_file(Writing *writing, Error *err)
{
    if (load_old(writing, err) < 0)
        return NULL;
    if (make_content(writing, err) == 0)
        return inside_save(writing->path, &writing->new, err);
    error_add_context(err, "%s", writing->path);
    return NULL;
}

static json_t *run_write(const ToolCall *call, Error *err)
{
    AUTO_ARENA Arena arena = {0};
    const char *path = inside_path(call, &arena);
    CLEANUP(writing_free) Writing writing = {call, path};
    AUTO_JSON json_t *saved = write_file(&writing, err);
    if (!saved)
        return inside_advise(err);

    size_t size = writing.new.size;
    AUTO_BUF Buf text = {0};
    buf_printf(&text, "wrote %zu byte%s to ", size, size == 1 ? "" : "s");
    text_add_printable(&text, path);
    if (!encoding_is_utf8(&writing.encoding))
        buf_printf(&text, ", in %s", writing.encoding.name);
    if (writing.adds_cr)
        buf_puts(&text, ", with the CRLF line ends that it had");
    if (json_get_flag(saved, "is_private"))
        buf_puts(&text, " (in your private home, which the user does not see)");
    return inside_saved_reply(
        saved, &text, json_pack("{so sI}", "path", json_text(path), "bytes", (json_int_t)size));
}

static const Parameter write_parameters[] = {
    {"path", PARAMETER_NAME, true, "Absolute, or relative to the working folder."},
    {"content", PARAMETER_BYTES, true, "All that the file will hold."},
    ENCODING_PARAMETER,
    {0},
};

const Tool write_tool = {
    .name = "write",
    .title = "Write a file",
    .description = "Make a text file, with any missing folders, or replace all of one. To change a "
                   "part of a file, use edit. A file keeps its byte-order mark and line ends.",
    .traits = TOOL_DESTRUCTIVE | TOOL_IDEMPOTENT,
    .parameters = write_parameters,
    .result_schema =
        "{\"path\": {\"type\": \"string\"}, \"bytes\": {\"type\": \"integer\"}, " NOTE_SCHEMA_FIELDS
        "}",
    .run_confined = run_write,
};
