#include "tools/files/encoding.h"

#include "base/text.h"

/* The bytes from 0x80 to 0x9f. The five that Windows leaves undefined stand for themselves. */
static const uint16_t windows_specials[32] = {
    0x20ac, 0x0081, 0x201a, 0x0192, 0x201e, 0x2026, 0x2020, 0x2021, 0x02c6, 0x2030, 0x0160,
    0x2039, 0x0152, 0x008d, 0x017d, 0x008f, 0x0090, 0x2018, 0x2019, 0x201c, 0x201d, 0x2022,
    0x2013, 0x2014, 0x02dc, 0x2122, 0x0161, 0x203a, 0x0153, 0x009d, 0x017e, 0x0178,
};

Encoding encoding_detect(const char *data, size_t size)
{
    if (size >= 2 && memcmp(data, "\xff\xfe", 2) == 0)
        return ENCODING_UTF16_LITTLE;
    if (size >= 2 && memcmp(data, "\xfe\xff", 2) == 0)
        return ENCODING_UTF16_BIG;
    bool has_stray = false;
    for (size_t at = 0; at < size; at++) {
        if ((unsigned char)data[at] < 0x80)
            continue;
        if (utf8_length(data + at, size - at) > 0)
            return ENCODING_UTF8;
        has_stray = true;
    }
    return has_stray ? ENCODING_WINDOWS_1252 : ENCODING_UTF8;
}

const char *encoding_name(Encoding encoding)
{
    static const char *const names[] = {"UTF-8", "UTF-16LE", "UTF-16BE", "Windows-1252"};
    return names[encoding];
}

/* All of them lie below U+10000. */
static void add_windows_character(Buf *out, unsigned char byte)
{
    uint32_t code = byte >= 0x80 && byte < 0xa0 ? windows_specials[byte - 0x80] : byte;
    if (code >= 0x800)
        buf_putc(out, (char)(0xe0 | code >> 12));
    if (code >= 0x80)
        buf_putc(out, (char)(code >= 0x800 ? 0x80 | (code >> 6 & 0x3f) : 0xc0 | code >> 6));
    buf_putc(out, (char)(code >= 0x80 ? 0x80 | (code & 0x3f) : code));
}

bool encoding_decode(Buf *out, Encoding encoding, const char *data, size_t size)
{
    if (encoding == ENCODING_UTF8) {
        buf_add(out, data, size);
        return true;
    }
    if (encoding != ENCODING_WINDOWS_1252)
        return text_add_decoded(out, data, size);
    for (size_t at = 0; at < size; at++)
        add_windows_character(out, (unsigned char)data[at]);
    return true;
}

static bool add_windows_byte(Buf *out, uint32_t code)
{
    if (code < 0x80 || (code >= 0xa0 && code <= 0xff)) {
        buf_putc(out, (char)code);
        return true;
    }
    for (size_t i = 0; i < COUNT(windows_specials); i++) {
        if (windows_specials[i] == code) {
            buf_putc(out, (char)(0x80 + i));
            return true;
        }
    }
    return false;
}

static void add_unit(Buf *out, Encoding encoding, uint32_t unit)
{
    buf_putc(out, (char)(encoding == ENCODING_UTF16_BIG ? unit >> 8 : unit & 0xff));
    buf_putc(out, (char)(encoding == ENCODING_UTF16_BIG ? unit & 0xff : unit >> 8));
}

static bool add_character(Buf *out, Encoding encoding, uint32_t code)
{
    if (encoding == ENCODING_WINDOWS_1252)
        return add_windows_byte(out, code);
    if (code > 0xffff)
        add_unit(out, encoding, 0xd800 + ((code - 0x10000) >> 10));
    add_unit(out, encoding, code > 0xffff ? 0xdc00 + (code & 0x3ff) : code);
    return true;
}

bool encoding_encode(Buf *out, Encoding encoding, const char *text, size_t size)
{
    if (encoding == ENCODING_UTF8) {
        buf_add(out, text, size);
        return true;
    }
    if (encoding != ENCODING_WINDOWS_1252)
        add_unit(out, encoding, 0xfeff);
    for (size_t at = 0, length; at < size; at += length) {
        length = utf8_length(text + at, size - at);
        if (length == 0 || !add_character(out, encoding, utf8_decode(text + at, length)))
            return false;
    }
    return true;
}
