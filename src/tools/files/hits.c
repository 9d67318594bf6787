#include "tools/files/hits.h"

#include "base/text.h"
#include "tools/run/clip.h"

enum {
    MOST_PATH = 16384,
    MOST_REST = 32 + 4 * (HIT_CHARACTERS + 2),
    MOST_TEXT = 50000,
};

static bool is_wanted(const Hits *hits, const char *path)
{
    return !hits->filter || pattern_matches_path(hits->filter, path) != hits->filter_excludes;
}

/* Whether a line is in the file of the last one, and at most so many lines after `line`. */
static bool follows(const Hits *hits, const json_t *hit, json_int_t line, size_t distance)
{
    const json_t *last = json_array_get(hits->found, json_array_size(hits->found) - 1);
    return last && json_equal(json_object_get(last, "path"), json_object_get(hit, "path")) &&
           json_get_integer(hit, "line") <= line + (json_int_t)distance;
}

static void add_line_text(Hits *hits, const json_t *hit, const char *path)
{
    const json_t *last = json_array_get(hits->found, json_array_size(hits->found) - 1);
    if (hits->context > 0 && last && !follows(hits, hit, json_get_integer(last, "line"), 1))
        buf_puts(&hits->text, "--\n");
    char mark = json_object_get(hit, "context") ? '-' : ':';
    text_add_printable(&hits->text, path);
    buf_printf(&hits->text, "%c%" JSON_INTEGER_FORMAT "%c%s\n", mark, json_get_integer(hit, "line"),
               mark, json_get_text(hit, "text") ?: "");
}

static void describe_line(json_t *hit, const Buf *rest)
{
    char *mark;
    json_object_set_new(hit, "line", json_integer(strtoll(buf_text(rest), &mark, 10)));
    const char *line = mark + (*mark != '\0');
    size_t size = (size_t)(buf_text(rest) + rest->size - line);
    size -= size > 0 && line[size - 1] == '\r';
    size_t shown = characters_size(line, size, HIT_CHARACTERS);
    AUTO_BUF Buf text = {0};
    buf_add(&text, line, shown);
    if (shown < size)
        buf_puts(&text, " [... the line goes on]");
    json_object_set_new(hit, "text", json_text(buf_text(&text)));
    if (*mark == '-')
        json_object_set_new(hit, "context", json_true());
}

static void keep_hit(Hits *hits, json_t *hit, const char *path)
{
    bool is_context = json_object_get(hit, "context") != NULL;
    bool is_full = hits->count == hits->limit;
    hits->has_more = hits->text.size >= MOST_TEXT || (is_full && !is_context);
    if (hits->has_more || (is_full && !follows(hits, hit, hits->last_match_line, hits->context)))
        return;
    if (hits->form == HITS_LINES) {
        add_line_text(hits, hit, path);
    } else {
        text_add_printable(&hits->text, path);
        buf_printf(&hits->text, "%s%s\n", hits->form == HITS_COUNTS ? ":" : "",
                   buf_text(&hits->rest));
    }
    if (!is_context) {
        hits->count++;
        hits->last_match_line = json_get_integer(hit, "line");
    }
    json_array_append(hits->found, hit);
}

static void note_record(Hits *hits)
{
    const char *name = buf_text(&hits->path);
    name += starts_with(name, "./") ? 2 : 0;
    json_int_t number = strtoll(buf_text(&hits->rest), NULL, 10);
    if (!is_wanted(hits, name) || (hits->form == HITS_COUNTS && number == 0))
        return;
    AUTO_BUF Buf path = {0};
    buf_printf(&path, "%s%s", hits->prefix, name);
    AUTO_JSON json_t *hit = json_pack("{so}", "path", json_text(buf_text(&path)));
    if (hits->form == HITS_LINES)
        describe_line(hit, &hits->rest);
    else if (hits->form == HITS_COUNTS)
        json_object_set_new(hit, "count", json_integer(number));
    keep_hit(hits, hit, buf_text(&path));
}

static void end_record(Hits *hits, bool is_real)
{
    if (is_real)
        note_record(hits);
    buf_free(&hits->path);
    buf_free(&hits->rest);
    hits->path_is_whole = false;
}

/* A path may hold a line feed too, but ripgrep's remarks on binary files come without a NUL. */
static void take_path_byte(Hits *hits, char byte)
{
    if (byte == '\0' && hits->form == HITS_FILES)
        end_record(hits, true);
    else if (byte == '\0')
        hits->path_is_whole = true;
    else if (byte == '\n' && strstr(buf_text(&hits->path), " byte around offset "))
        end_record(hits, false);
    else if (hits->path.size < MOST_PATH)
        buf_putc(&hits->path, byte);
}

bool hits_take(void *context, const char *data, size_t size)
{
    Hits *hits = context;
    for (const char *end = data + size; data < end && !hits->has_more;) {
        if (!hits->path_is_whole) {
            take_path_byte(hits, *data++);
            continue;
        }
        const char *line_feed = memchr(data, '\n', (size_t)(end - data));
        size_t length = (size_t)((line_feed ?: end) - data);
        buf_add(&hits->rest, data, MIN(length, MOST_REST - hits->rest.size));
        if (line_feed)
            end_record(hits, true);
        data += length + (line_feed != NULL);
    }
    return !hits->has_more;
}

void hits_free(Hits *hits)
{
    json_decref(hits->found);
    buf_free(&hits->text);
    buf_free(&hits->path);
    buf_free(&hits->rest);
}
