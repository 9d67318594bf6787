#include <inttypes.h>

#include "base/text.h"
#include "helper/builtin/tools.h"
#include "tools/files/encoding.h"
#include "tools/files/image.h"
#include "tools/files/inside.h"
#include "tools/run/clip.h"

enum {
    USUAL_LINES = 2000,
    PAGE_CHARACTERS = 50000,
};

static int fail_binary(const char *path, uint64_t size, Error *err)
{
    if (size > ORIGINAL_MAX_SIZE && image_is_named(path)) {
        fail(err, "limit", "%s is too large to show: %" PRIu64 " bytes", path, size);
        return with_fix(err, "make a copy of at most %d bytes", ORIGINAL_MAX_SIZE);
    }
    fail(err, "binary", "%s is neither text nor an image; it has %" PRIu64 " bytes", path, size);
    return with_fix(err, "look at it with python, or with `file` or `od` in shell; for UTF-16 "
                         "without a byte-order mark, give the argument `encoding`");
}

static json_t *read_image(const char *path, uint64_t size, Error *err)
{
    AUTO_BUF Buf content = {0};
    if (size > ORIGINAL_MAX_SIZE) {
        fail_binary(path, size, err);
        return NULL;
    }
    if (inside_load(path, &content, ORIGINAL_MAX_SIZE, err) < 0)
        return inside_advise(err);
    AUTO_BUF Buf text = {0};
    buf_puts(&text, "the image ");
    text_add_printable(&text, path);
    AUTO_JSON json_t *reply =
        reply_new(&text, json_pack("{so s[]}", "path", json_text(path), "images"));
    if (image_attach(reply, path, &content, err) == 0)
        return TAKE(reply);
    if (same(err->code, "not_image"))
        fail_binary(path, size, err);
    return NULL;
}

typedef struct {
    const char *path;
    uint64_t first;
    uint64_t most_lines;
    bool allows_stray_bytes;
    PageHead head;
} Page;

/* Returns whether what it shows is UTF-8. */
static bool add_line(Buf *out, uint64_t number, const char *line, size_t size)
{
    size -= size > 0 && line[size - 1] == '\r';
    size_t shown = characters_size(line, size, PAGE_LINE_CHARACTERS);
    buf_printf(out, "%6" PRIu64 "\t", number);
    buf_add(out, line, shown);
    buf_puts(out, shown < size ? " [... the line goes on]\n" : "\n");
    return utf8_is_valid(line, shown);
}

/* Returns how many there was room for, or -1. */
static int64_t number_lines(Buf *out, const Page *page, const Buf *lines, Error *err)
{
    uint64_t count = 0;
    size_t characters = 0;
    const char *end = buf_text(lines) + lines->size;
    for (const char *at = buf_text(lines);
         at < end && characters < PAGE_CHARACTERS && count < page->most_lines; count++) {
        const char *line_feed = memchr(at, '\n', (size_t)(end - at)) ?: end;
        size_t before = out->size;
        if (!add_line(out, page->first + count, at, (size_t)(line_feed - at)) &&
            !page->allows_stray_bytes) {
            fail(err, "encoding", "%s is not UTF-8, as line %" PRIu64 " shows", page->path,
                 page->first + count);
            return encoding_advise(err);
        }
        characters += count_characters(buf_text(out) + before, out->size - before, SIZE_MAX);
        at = line_feed + 1;
    }
    return (int64_t)count;
}

static json_t *page_reply(const Page *page, const Buf *lines, Error *err)
{
    const PageHead *head = &page->head;
    AUTO_BUF Buf text = {0};
    int64_t count = number_lines(&text, page, lines, err);
    if (count < 0)
        return NULL;
    uint64_t next = page->first + (uint64_t)count;
    bool has_more = !head->saw_end || next <= head->lines_seen;
    json_t *structured =
        json_pack("{so so so so}", "path", json_text(page->path), "content",
                  json_text_sized(buf_text(&text), text.size), "total_lines",
                  head->saw_end ? json_integer((json_int_t)head->lines_seen) : json_null(),
                  "next_offset", has_more ? json_integer((json_int_t)next) : json_null());

    if (head->lines_seen == 0)
        buf_puts(&text, "[the file is empty]");
    else if (has_more && head->saw_end)
        buf_printf(&text, "[there are %" PRIu64 " lines; go on with offset %" PRIu64 "]",
                   head->lines_seen, next);
    else if (has_more)
        buf_printf(&text, "[there are %" PRIu64 " bytes; go on with offset %" PRIu64 "]",
                   head->size, next);
    else if (count == 0)
        buf_printf(&text, "[the offset is past the end; the last line is %" PRIu64 "]",
                   head->lines_seen);
    return structured ? reply_new(&text, structured) : NULL;
}

/* Counts the lines of a whole text, and drops those before the page. */
static void turn_to_page(Page *page, Buf *text)
{
    size_t start = text->size;
    page->head = (PageHead){.saw_end = true};
    for (size_t at = 0; at < text->size; at += strcspn(text->data + at, "\n") + 1)
        if (++page->head.lines_seen == page->first)
            start = at;
    buf_drop_front(text, start);
}

static json_t *read_encoded(const ToolCall *call, Page *page, Error *err)
{
    AUTO_BUF Buf content = {0};
    AUTO_BUF Buf text = {0};
    if (inside_load(page->path, &content, MOST_DECODED, err) < 0)
        return inside_advise(err);
    Encoding encoding = encoding_of_file(call, &content);
    if (encoding_decode(&encoding, &content, &text, err) < 0) {
        error_add_context(err, "%s", page->path);
        return NULL;
    }
    if (strlen(buf_text(&text)) != text.size)
        return read_image(page->path, content.size, err);
    turn_to_page(page, &text);
    return page_reply(page, &text, err);
}

static json_t *run_read(const ToolCall *call, Error *err)
{
    AUTO_ARENA Arena arena = {0};
    const char *path = inside_path(call, &arena);
    Encoding asked = encoding_of_file(call, &(Buf){0});
    Page page = {
        .path = path,
        .first = (uint64_t)call_number(call, "offset", 0) ?: 1,
        .most_lines = (uint64_t)call_number(call, "limit", 0) ?: USUAL_LINES,
        .allows_stray_bytes = !asked.is_assumed,
    };
    if (!encoding_is_utf8(&asked))
        return read_encoded(call, &page, err);

    const char *argv[] = {BUILTIN_PAGE, path, arena_printf(&arena, "%" PRIu64, page.first),
                          arena_printf(&arena, "%" PRIu64, page.most_lines), NULL};
    AUTO_BUF Buf lines = {0};
    Query query = {argv, "read", &page.head, sizeof page.head, &lines};
    if (arena.failed || inside_query(&query, err) < 0)
        return inside_advise(err);
    if (page.head.kind == PAGE_TEXT)
        return page_reply(&page, &lines, err);
    if (page.head.kind == PAGE_ENCODED)
        return read_encoded(call, &page, err);
    if (page.head.kind == PAGE_BINARY)
        return read_image(path, page.head.size, err);
    fail(err, "file", "%s is not a regular file, but a FIFO, a socket or a device", path);
    with_fix(err, "if you must read it, use shell with a time-out");
    return NULL;
}

static const Parameter parameters[] = {
    {"path", PARAMETER_NAME, true, "Absolute, or relative to the working folder."},
    {"offset", PARAMETER_COUNT, false, "The first line to show, counting from 1."},
    {"limit", PARAMETER_COUNT, false, "How many lines at most; by default 2000."},
    ENCODING_PARAMETER,
    {0},
};

const Tool read_tool = {
    .name = "read",
    .title = "Read a file",
    .description =
        "Show a text file with numbered lines, or a PNG, JPEG, GIF or WebP image. A long "
        "file comes in pages, and the reply gives the next offset.",
    .traits = TOOL_READ_ONLY | TOOL_IDEMPOTENT,
    .parameters = parameters,
    .result_schema = "{\"path\": {\"type\": \"string\"}, \"content\": {\"type\": \"string\"},"
                     "\"total_lines\": {\"type\": [\"integer\", \"null\"]},"
                     "\"next_offset\": {\"type\": [\"integer\", \"null\"]},"
                     "\"images\": {\"type\": \"array\"}}",
    .run_confined = run_read,
};
