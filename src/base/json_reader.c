/*
 * jansson reads a string at about 50 MB/s, and most of a large message is one string: a file's
 * content, or a command's input. So long strings are decoded here, jansson parses the text with ""
 * in their places, and they are then put into its tree. At any fault jansson gets the whole text,
 * so it alone decides what is refused, and with which message.
 */
#include "base/json.h"

#include "base/text.h"

enum {
    LONG_STRING = 256,
    ESCAPE_WIDTH = 6, /* of \uXXXX */
};

typedef struct {
    size_t index; /* among the strings of the text that are not keys */
    const char *start;
    const char *end; /* its closing quote */
} LongString;

typedef struct {
    VEC(LongString) strings;
    size_t restored; /* how many of them */
    size_t visited;  /* strings of the tree, long or not */
    bool allows_nul;
    Buf decoded;
} Reader;

const char *json_string_end(const char *start, const char *end)
{
    for (const char *quote = start; (quote = memchr(quote, '"', (size_t)(end - quote))); quote++) {
        const char *escapes = quote;
        while (escapes > start && escapes[-1] == '\\')
            escapes--;
        if ((quote - escapes) % 2 == 0)
            return quote;
    }
    return end;
}

static bool is_before_colon(const char *at, const char *end)
{
    while (at < end && (*at == ' ' || *at == '\t' || *at == '\r' || *at == '\n'))
        at++;
    return at < end && *at == ':';
}

/* Lists the long strings, and adds all the rest of the text to `outline` if there are any. */
static void take_out_strings(Reader *reader, const char *text, const char *end, Buf *outline)
{
    const char *copied = text;
    for (size_t index = 0; (text = memchr(text, '"', (size_t)(end - text))); text++) {
        const char *start = text + 1;
        if ((text = json_string_end(start, end)) == end)
            break;
        if (is_before_colon(text + 1, end))
            continue;
        if (text - start >= LONG_STRING) {
            vec_push(&reader->strings, (LongString){index, start, text});
            buf_add(outline, copied, (size_t)(start - copied));
            copied = text;
        }
        index++;
    }
    if (reader->strings.count > 0)
        buf_add(outline, copied, (size_t)(end - copied));
}

/* The number of the \uXXXX that starts here, or -1. */
static int32_t escaped_unit(const char *at, const char *end)
{
    if (end - at < ESCAPE_WIDTH || at[0] != '\\' || at[1] != 'u')
        return -1;
    int32_t unit = 0;
    for (int i = 2; i < ESCAPE_WIDTH; i++) {
        unsigned digit = (unsigned)(at[i] - '0');
        unsigned letter = (unsigned)((at[i] | 0x20) - 'a');
        if (digit > 9 && letter > 5)
            return -1;
        unit = unit << 4 | (int32_t)(digit <= 9 ? digit : letter + 10);
    }
    return unit;
}

/* Steps over an escape, or over the two of a surrogate pair. Returns the code point, or -1. */
static int32_t take_escape(const char **at, const char *end)
{
    static const char letters[256] = {['"'] = '"',  ['\\'] = '\\', ['/'] = '/',  ['b'] = '\b',
                                      ['f'] = '\f', ['n'] = '\n',  ['r'] = '\r', ['t'] = '\t'};
    int32_t unit = escaped_unit(*at, end);
    *at += unit < 0 ? 2 : ESCAPE_WIDTH;
    if (unit < 0)
        return letters[(unsigned char)(*at)[-1]] ?: -1;
    if (unit < 0xd800 || unit >= 0xe000)
        return unit;
    int32_t low = escaped_unit(*at, end);
    if (unit >= 0xdc00 || low < 0xdc00 || low >= 0xe000)
        return -1;
    *at += ESCAPE_WIDTH;
    return 0x10000 + ((unit - 0xd800) << 10) + (low - 0xdc00);
}

static bool has_control(const char *at, size_t size)
{
    enum {
        BLOCK = 32 /* a fixed count, for which the compiler uses vectors */
    };
    unsigned char lowest = 0xff;
    for (; size >= BLOCK; size -= BLOCK, at += BLOCK)
        for (size_t i = 0; i < BLOCK; i++)
            lowest = MIN(lowest, (unsigned char)at[i]);
    for (size_t i = 0; i < size; i++)
        lowest = MIN(lowest, (unsigned char)at[i]);
    return lowest < 0x20;
}

static bool restore_string(Reader *reader, const LongString *string, json_t *value)
{
    size_t size = (size_t)(string->end - string->start);
    if (has_control(string->start, size) || !utf8_is_valid(string->start, size))
        return false;
    if (!memchr(string->start, '\\', size))
        return json_string_setn_nocheck(value, string->start, size) == 0;
    char *decoded = buf_room(&reader->decoded, size);
    char *to = decoded;
    for (const char *at = string->start; decoded && at < string->end;) {
        if (*at != '\\') {
            const char *escape = memchr(at, '\\', (size_t)(string->end - at)) ?: string->end;
            memcpy(to, at, (size_t)(escape - at));
            to += escape - at;
            at = escape;
            continue;
        }
        int32_t point = take_escape(&at, string->end);
        if (point < 0 || (point == 0 && !reader->allows_nul))
            return false;
        to += utf8_put(to, (uint32_t)point);
    }
    return decoded && json_string_setn_nocheck(value, decoded, (size_t)(to - decoded)) == 0;
}

/* jansson keeps an object's members in the order of the text. */
static bool restore_strings(Reader *reader, json_t *value) // NOLINT(misc-no-recursion): as jansson
{
    if (reader->restored == reader->strings.count)
        return true;
    if (json_is_string(value) && reader->visited++ == reader->strings.items[reader->restored].index)
        return restore_string(reader, &reader->strings.items[reader->restored++], value);
    for (size_t index = 0; index < json_array_size(value); index++)
        if (!restore_strings(reader, json_array_get(value, index)))
            return false;
    for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at))
        if (!restore_strings(reader, json_object_iter_value(at)))
            return false;
    return true;
}

/* NULL if it has no long strings, or a fault. A repeated key would upset the count of strings. */
static json_t *read_around_strings(const char *text, size_t size, size_t flags)
{
    Reader reader = {.allows_nul = (flags & JSON_ALLOW_NUL) != 0};
    AUTO_BUF Buf outline = {0};
    take_out_strings(&reader, text, text + size, &outline);
    json_t *value =
        reader.strings.count == 0 || reader.strings.failed || outline.failed
            ? NULL
            : json_loadb(outline.data, outline.size, flags | JSON_REJECT_DUPLICATES, NULL);
    if (value && !restore_strings(&reader, value))
        json_decref(TAKE(value));
    vec_free(&reader.strings);
    buf_free(&reader.decoded);
    return value;
}

json_t *json_read(const char *text, size_t size, size_t flags, json_error_t *problem)
{
    return (size > LONG_STRING ? read_around_strings(text, size, flags) : NULL)
               ?: json_loadb(text, size, flags, problem);
}
