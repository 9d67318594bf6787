/* Showing a patch on a terminal: colours, and escapes for characters that could hide a change. */
#include "base/text.h"
#include "changes/compare.h"
#include "changes/patch.h"

/* Characters that reorder a line or take no room, with which code can read unlike it runs. */
static const struct {
    uint32_t first;
    uint32_t last;
} invisible[] = {
    {0x061c, 0x061c}, {0x200b, 0x200b}, {0x200e, 0x200f},   {0x2028, 0x202e},
    {0x2060, 0x2069}, {0xfeff, 0xfeff}, {0xe0000, 0xe007f},
};

static bool is_invisible(uint32_t code)
{
    for (size_t i = 0; i < COUNT(invisible); i++)
        if (code >= invisible[i].first && code <= invisible[i].last)
            return true;
    return false;
}

static void add_harmless(Buf *out, const char *text, const char *end)
{
    for (size_t length; text < end; text += MAX(length, 1)) {
        length = utf8_length(text, (size_t)(end - text));
        uint32_t code = length ? utf8_decode(text, length) : 0;
        if (code >= 0x80 && (code < 0xa0 || is_invisible(code)))
            buf_printf(out, "<U+%04X>", code);
        else if (code == '\r')
            buf_puts(out, "^M");
        else if (code == '\t' || (code >= ' ' && code != 0x7f))
            buf_add(out, text, length);
        else
            buf_printf(out, "\\x%02x", (unsigned char)*text);
    }
}

/* Every line of a hunk starts with one of "@+- \", so a "d" there starts the next file. */
static const char *colour_of(char first, bool *in_hunk)
{
    *in_hunk = first == '@' || (*in_hunk && first != 'd');
    if (!*in_hunk)
        return "1";
    return first == '@' ? "36" : first == '+' ? "32" : first == '-' ? "31" : NULL;
}

void patch_add_displayed(Buf *out, const Buf *patch, bool colour)
{
    const char *end = buf_text(patch) + patch->size;
    bool in_hunk = false;
    for (const char *line = buf_text(patch), *next; line < end; line = next) {
        next = line_end(line, end);
        const char *code = colour ? colour_of(*line, &in_hunk) : NULL;
        if (code)
            buf_printf(out, "\033[%sm", code);
        add_harmless(out, line, next - (next[-1] == '\n'));
        buf_puts(out, code ? "\033[m\n" : "\n");
    }
}
