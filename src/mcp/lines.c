#include "mcp/lines.h"

#include "os/resident.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

enum {
    OUTLINE_MAX_SIZE = 8192,
    OUTLINE_MAX_STRING = 1024,
};

static void outline_keep(Outline *outline, char byte)
{
    if (outline->depth <= 1 && outline->text.size < OUTLINE_MAX_SIZE)
        buf_putc(&outline->text, byte);
}

static void outline_add_in_string(Outline *outline, char byte)
{
    outline->in_string = outline->escaped || byte != '"';
    outline->escaped = !outline->escaped && byte == '\\';
    if (!outline->in_string && outline->text.size - outline->string_start > OUTLINE_MAX_STRING)
        buf_resize(&outline->text, outline->string_start);
    outline_keep(outline, byte);
}

/* Nested values are kept as {} or [], and long strings as "". */
static void outline_add(Outline *outline, const char *data, size_t size)
{
    for (const char *at = data; at < data + size; at++) {
        if (outline->in_string) {
            outline_add_in_string(outline, *at);
            continue;
        }
        if ((*at == '}' || *at == ']') && outline->depth > 0)
            outline->depth--;
        if (*at != ' ')
            outline_keep(outline, *at);
        outline->depth += *at == '{' || *at == '[';
        outline->in_string = *at == '"';
        outline->string_start = outline->text.size;
    }
}

static void add_to_line(Lines *lines, const char *data, size_t size)
{
    if (!lines->too_large && size > lines->limit - lines->line.size) {
        lines->too_large = true;
        outline_add(&lines->outline, buf_text(&lines->line), lines->line.size);
    }
    if (lines->too_large)
        outline_add(&lines->outline, data, size);
    else
        buf_add(&lines->line, data, size);
}

static json_t *parse(const Lines *lines, const Buf *text, Error *err)
{
    return lines->parser ? confined_ask(lines->parser, ASK_MESSAGE, json_raw(text), NULL, err)
                         : rpc_parse(buf_text(text), text->size, err);
}

static void deliver_problem(Lines *lines, const Error *problem)
{
    Error ignored;
    AUTO_JSON json_t *outline = parse(lines, &lines->outline.text, &ignored);
    lines->receive(lines->receiver, outline, problem, &lines->line);
}

static void deliver(Lines *lines)
{
    Error problem;
    Buf *line = &lines->line;
    if (lines->too_large || line->failed) {
        fail(&problem, "too_large", "the message is larger than the limit of %zu bytes",
             lines->limit);
        deliver_problem(lines, &problem);
        return;
    }
    if (starts_with(buf_text(line), BYTE_ORDER_MARK))
        buf_drop_front(line, strlen(BYTE_ORDER_MARK));
    if (strspn(buf_text(line), " \t\r") == line->size)
        return;
    AUTO_JSON json_t *message = parse(lines, line, &problem);
    if (message) {
        lines->receive(lines->receiver, message, NULL, line);
        return;
    }
    outline_add(&lines->outline, line->data, line->size);
    deliver_problem(lines, &problem);
}

void lines_feed(Lines *lines, const char *data, size_t size)
{
    const char *end = data + size;
    for (const char *stop; (stop = memchr(data, '\n', (size_t)(end - data))); data = stop + 1) {
        add_to_line(lines, data, (size_t)(stop - data));
        lines_finish(lines);
    }
    add_to_line(lines, data, (size_t)(end - data));
}

void lines_finish(Lines *lines)
{
    size_t size = lines->line.size;
    deliver(lines);
    lines_clear(lines);
    heap_trim_after(size);
}

void lines_clear(Lines *lines)
{
    buf_free(&lines->line);
    buf_free(&lines->outline.text);
    lines->outline = (Outline){0};
    lines->too_large = false;
}
