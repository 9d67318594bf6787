#include "base/text.h"

#include <stdio.h>

static const char base64_digits[] =
    "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

size_t utf8_length(const char *data, size_t size)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)data;
    if (size == 0)
        return 0;
    if (bytes[0] < 0x80)
        return 1;
    if (bytes[0] < 0xc0 || bytes[0] >= 0xf8)
        return 0;
    size_t length = 2U + (bytes[0] >= 0xe0) + (bytes[0] >= 0xf0);
    if (length > size)
        return 0;
    uint32_t point = bytes[0] & (0xffU >> (length + 1));
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        point = point << 6 | (bytes[i] & 0x3f);
    }
    bool surrogate = point >= 0xd800 && point < 0xe000;
    return point < smallest[length] || point > 0x10ffff || surrogate ? 0 : length;
}

uint32_t utf8_decode(const char *data, size_t length)
{
    const unsigned char *bytes = (const unsigned char *)data;
    uint32_t point = length == 1 ? bytes[0] : bytes[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++)
        point = point << 6 | (bytes[i] & 0x3f);
    return point;
}

size_t utf8_unfinished(const char *data, size_t size)
{
    for (size_t back = 1; back <= MIN(size, 3); back++) {
        unsigned char byte = (unsigned char)data[size - back];
        if (byte < 0x80)
            break;
        if (byte >= 0xc0)
            return back < 2U + (byte >= 0xe0) + (byte >= 0xf0) ? back : 0;
    }
    return 0;
}

/* Most text is ASCII, which is passed over eight bytes at a time. */
static size_t valid_prefix(const char *data, size_t size)
{
    size_t at = 0;
    for (size_t length = 1; length; at += length) {
        uint64_t word = UINT64_MAX;
        if (size - at >= sizeof word)
            memcpy(&word, data + at, sizeof word);
        length = word & 0x8080808080808080 ? utf8_length(data + at, size - at) : sizeof word;
    }
    return at;
}

bool utf8_is_valid(const char *data, size_t size)
{
    return valid_prefix(data, size) == size;
}

void text_add_clean(Buf *out, const char *data, size_t size)
{
    for (size_t at = 0; at < size; at++) {
        size_t valid = valid_prefix(data + at, size - at);
        buf_add(out, data + at, valid);
        at += valid;
        if (at < size)
            buf_puts(out, "\xef\xbf\xbd");
    }
}

/* The length of the character here, or 0 if a terminal could act on it (C0, DEL, C1). */
static size_t printable_length(const char *text)
{
    const unsigned char *bytes = (const unsigned char *)text;
    size_t length = utf8_length(text, strnlen(text, 4));
    if (length == 0 || bytes[0] < 0x20 || bytes[0] == 0x7f)
        return 0;
    return bytes[0] == 0xc2 && bytes[1] < 0xa0 ? 0 : length;
}

void text_add_printable(Buf *out, const char *text)
{
    while (*text) {
        size_t length = printable_length(text);
        if (length)
            buf_add(out, text, length);
        else
            buf_printf(out, "\\x%02x", (unsigned char)*text);
        text += MAX(length, 1);
    }
}

static bool is_printable(const char *text)
{
    for (size_t length; *text; text += length)
        if (!(length = printable_length(text)))
            return false;
    return true;
}

/* $'...' is the one form that carries any byte without showing it raw. */
static void add_escaped_word(Buf *out, const char *text)
{
    buf_puts(out, "$'");
    while (*text) {
        size_t length = printable_length(text);
        if (length && *text != '\'' && *text != '\\')
            buf_add(out, text, length);
        else
            buf_printf(out, "\\%03o", (unsigned char)*text);
        text += MAX(length, 1);
    }
    buf_putc(out, '\'');
}

void text_add_quoted(Buf *out, const char *text)
{
    static const char plain[] =
        "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-+=/.,:@%";
    if (*text && text[strspn(text, plain)] == '\0') {
        buf_puts(out, text);
    } else if (!is_printable(text)) {
        add_escaped_word(out, text);
    } else {
        buf_putc(out, '\'');
        for (; *text; text++)
            buf_add(out, *text == '\'' ? "'\\''" : text, *text == '\'' ? 4 : 1);
        buf_putc(out, '\'');
    }
}

static size_t character_start(const char *text, size_t at)
{
    while (at > 0 && (text[at] & 0xc0) == 0x80)
        at--;
    return at;
}

void text_fit(char *out, size_t size, const char *text)
{
    AUTO_BUF Buf safe = {0};
    text_add_printable(&safe, text);
    const char *whole = buf_text(&safe);
    if (safe.size < size) {
        memcpy(out, whole, safe.size + 1);
        return;
    }
    size_t half = size / 2 - 6;
    snprintf(out, size, "%.*s...%s", (int)character_start(whole, half), whole,
             whole + character_start(whole, safe.size - half));
}

static void add_code_point(Buf *out, uint32_t point)
{
    static const unsigned char leads[] = {0, 0xc0, 0xe0, 0xf0};
    int more = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
    buf_putc(out, (char)(leads[more] | point >> 6 * more));
    while (more-- > 0)
        buf_putc(out, (char)(0x80 | (point >> 6 * more & 0x3f)));
}

static bool add_utf16(Buf *out, const unsigned char *bytes, size_t size, bool big_endian)
{
    uint32_t high = 0;
    for (size_t at = 0; at + 1 < size; at += 2) {
        uint32_t unit = (uint32_t)bytes[at + !big_endian] << 8 | bytes[at + big_endian];
        bool is_low = unit >= 0xdc00 && unit < 0xe000;
        if (is_low != (high != 0))
            return false;
        if (is_low)
            add_code_point(out, 0x10000 + ((high - 0xd800) << 10) + (unit - 0xdc00));
        high = unit >= 0xd800 && unit < 0xdc00 ? unit : 0;
        if (!is_low && !high && (at > 0 || unit != 0xfeff))
            add_code_point(out, unit);
    }
    return size % 2 == 0 && !high;
}

bool text_add_decoded(Buf *out, const char *data, size_t size)
{
    const unsigned char *bytes = (const unsigned char *)data;
    /* Without a mark, UTF-16 shows in the zero byte of its first, ASCII character. */
    if (size >= 2 && ((bytes[0] == 0xff && bytes[1] == 0xfe) || (bytes[0] && !bytes[1])))
        return add_utf16(out, bytes, size, false);
    if (size >= 2 && ((bytes[0] == 0xfe && bytes[1] == 0xff) || (!bytes[0] && bytes[1])))
        return add_utf16(out, bytes, size, true);
    size_t mark = size >= 3 && memcmp(data, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    buf_add(out, data + mark, size - mark);
    return true;
}

size_t text_distance(const char *a, const char *b)
{
    size_t row[65];
    size_t width = strnlen(b, COUNT(row) - 1);
    for (size_t j = 0; j <= width; j++)
        row[j] = j;
    for (size_t i = 0; i < COUNT(row) && a[i]; i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= width; j++) {
            size_t replaced = diagonal + (a[i] != b[j - 1]);
            diagonal = row[j];
            row[j] = MIN(replaced, MIN(row[j], row[j - 1]) + 1);
        }
    }
    return row[width];
}

static inline void put_base64_group(char *to, const unsigned char *bytes)
{
    uint32_t group = (uint32_t)bytes[0] << 16 | (uint32_t)bytes[1] << 8 | bytes[2];
    to[0] = base64_digits[group >> 18];
    to[1] = base64_digits[group >> 12 & 0x3f];
    to[2] = base64_digits[group >> 6 & 0x3f];
    to[3] = base64_digits[group & 0x3f];
}

void base64_add(Buf *out, const void *data, size_t size)
{
    const unsigned char *bytes = data;
    size_t length = (size + 2) / 3 * 4;
    char *to = buf_room(out, length);
    if (!to)
        return;
    for (; size >= 3; size -= 3, bytes += 3, to += 4)
        put_base64_group(to, bytes);
    if (size > 0) {
        put_base64_group(to, (const unsigned char[3]){bytes[0], size > 1 ? bytes[1] : 0});
        memset(to + size + 1, '=', 3 - size);
    }
    buf_resize(out, out->size + length);
}

bool base64_add_decoded(Buf *out, const char *text)
{
    uint8_t values[256]; /* of each digit; any other byte has a larger one */
    memset(values, 0xff, sizeof values);
    for (uint8_t value = 0; base64_digits[value]; value++)
        values[(unsigned char)base64_digits[value]] = value;
    size_t length = strcspn(text, "=");
    char *to = buf_room(out, length / 4 * 3 + 2);
    if (!to)
        return true; /* the Buf remembers the failure */
    uint32_t group = 0;
    int bits = 0;
    for (; length > 0; length--, text++) {
        uint8_t value = values[(unsigned char)*text];
        if (value >= 64 && !strchr(" \t\r\n", *text))
            break;
        if (value >= 64)
            continue;
        group = (group << 6 | value) & 0xffff;
        bits += 6;
        if (bits >= 8) {
            bits -= 8;
            *to++ = (char)(group >> bits);
        }
    }
    buf_resize(out, (size_t)(to - out->data));
    return bits < 6 && text[strspn(text, "= \t\r\n")] == '\0';
}
