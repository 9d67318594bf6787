#include "changes/hunks.h"

#include <zlib.h>

enum {
    BYTES_PER_LINE = 52
};

void hunks_add_whole(Buf *out, const Buf *text, char sign)
{
    const char *end = text->data + text->size;
    size_t lines = 0;
    for (const char *line = text->data; line < end; line = line_end(line, end))
        lines++;
    buf_puts(out, sign == '+' ? "@@ -0,0 +1" : "@@ -1");
    if (lines > 1)
        buf_printf(out, ",%zu", lines);
    buf_puts(out, sign == '+' ? " @@\n" : " +0,0 @@\n");

    for (const char *line = text->data, *next; line < end; line = next) {
        next = line_end(line, end);
        buf_putc(out, sign);
        buf_add(out, line, (size_t)(next - line));
    }
    if (end[-1] != '\n')
        buf_puts(out, "\n" NO_LINE_FEED);
}

static void add_base85_line(Buf *out, const unsigned char *data, size_t size)
{
    static const char digits[] = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
                                 "!#$%&()*+-;<=>?@^_`{|}~";
    buf_putc(out, (char)(size <= 26 ? 'A' + size - 1 : 'a' + size - 27));
    for (size_t at = 0; at < size; at += 4) {
        uint32_t word = 0;
        for (size_t i = at; i < at + 4; i++)
            word = word << 8 | (i < size ? data[i] : 0);
        char group[5];
        for (size_t i = sizeof group; i-- > 0; word /= 85)
            group[i] = digits[word % 85];
        buf_add(out, group, sizeof group);
    }
    buf_putc(out, '\n');
}

int hunks_add_binary(Buf *out, const Buf *content, Error *err)
{
    uLongf size = compressBound(content->size);
    AUTO_FREE unsigned char *packed = malloc(size);
    if (!packed || compress2(packed, &size, (const Bytef *)buf_text(content), content->size,
                             Z_BEST_SPEED) != Z_OK)
        return fail_memory(err);
    buf_printf(out, "literal %zu\n", content->size);
    for (size_t at = 0; at < size; at += BYTES_PER_LINE)
        add_base85_line(out, packed + at, MIN(size - at, BYTES_PER_LINE));
    buf_putc(out, '\n');
    return 0;
}
