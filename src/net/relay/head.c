#include "net/relay/head.h"

#include <ctype.h>
#include <strings.h>

bool slice_starts_with(Slice slice, const char *text)
{
    return slice.size >= strlen(text) && strncasecmp(slice.data, text, strlen(text)) == 0;
}

bool slice_is(Slice slice, const char *text)
{
    return slice.size == strlen(text) && slice_starts_with(slice, text);
}

static Slice take(Slice *rest, size_t size)
{
    Slice front = {rest->data, size};
    *rest = (Slice){rest->data + size, rest->size - size};
    return front;
}

/* Takes what comes before the first of those characters. */
static Slice take_until(Slice *rest, const char *stops)
{
    size_t size = 0;
    while (size < rest->size && !(rest->data[size] && strchr(stops, rest->data[size])))
        size++;
    return take(rest, size);
}

Slice slice_skip_space(Slice slice)
{
    while (slice.size > 0 && isspace((unsigned char)*slice.data))
        take(&slice, 1);
    return slice;
}

Slice slice_take_word(Slice *rest)
{
    *rest = slice_skip_space(*rest);
    return take_until(rest, " \t\r\n\v\f");
}

bool slice_take_line(Slice *rest, Slice *line)
{
    const char *end = rest->size ? memchr(rest->data, '\n', rest->size) : NULL;
    if (!end)
        return false;
    *line = take(rest, end + 1 - rest->data);
    line->size -= line->size > 1 && end[-1] == '\r' ? 2 : 1;
    return true;
}

static bool is_plain_line(Slice line)
{
    return !memchr(line.data, '\r', line.size) && !memchr(line.data, '\0', line.size);
}

/* A folded line and a space before the colon are both refused. */
static bool split_field(Slice line, Field *out)
{
    out->name = take_until(&line, ": \t\v\f");
    if (out->name.size == 0 || line.size == 0 || *take(&line, 1).data != ':')
        return false;
    out->value = slice_skip_space(line);
    while (out->value.size > 0 && isspace((unsigned char)out->value.data[out->value.size - 1]))
        out->value.size--;
    return true;
}

HeadState head_parse(Slice bytes, Head *out)
{
    HeadState unfinished = bytes.size < HEAD_MAX_SIZE ? HEAD_PARTIAL : HEAD_BAD;
    Slice rest = slice_skip_space((Slice){bytes.data, MIN(bytes.size, HEAD_MAX_SIZE)});
    Slice line;
    if (!slice_take_line(&rest, &line))
        return unfinished;
    if (!is_plain_line(line))
        return HEAD_BAD;
    for (size_t at = 0; at < COUNT(out->words); at++)
        out->words[at] = slice_take_word(&line);
    out->more_words = slice_take_word(&line).size > 0;

    out->fields = (Slice){rest.data, 0};
    for (Field field; slice_take_line(&rest, &line);
         out->fields.size = rest.data - out->fields.data) {
        if (line.size == 0) {
            out->size = rest.data - bytes.data;
            return HEAD_WHOLE;
        }
        if (!is_plain_line(line) || !split_field(line, &field))
            return HEAD_BAD;
    }
    return unfinished;
}

bool head_next_field(Slice *rest, Field *out)
{
    Slice line;
    return slice_take_line(rest, &line) && split_field(line, out);
}

size_t head_find(const Head *head, const char *name, Slice *value)
{
    size_t count = 0;
    Slice rest = head->fields;
    for (Field field; head_next_field(&rest, &field);) {
        if (!slice_is(field.name, name))
            continue;
        *value = field.value;
        count++;
    }
    return count;
}

bool head_split_url(const Head *head, Slice *scheme, Slice *authority, Slice *path)
{
    Slice rest = head->words[1];
    *scheme = take_until(&rest, ":/");
    if (!slice_starts_with(rest, "://"))
        return false;
    take(&rest, strlen("://"));
    *authority = take_until(&rest, "/?#");
    *path = rest;
    return true;
}
