/* A command's output on its way to a terminal, and the terminal's input on its way back. */
#include "fuzz.h"

#include "sandbox/clipboard.h"

/* Where a lenient terminal, in UTF-8 or not, takes the content of an OSC to start; or 0. */
static size_t osc_start(const unsigned char *bytes, size_t at, size_t size)
{
    if (bytes[at] == 0x9D)
        return at + 1;
    if (bytes[at++] != '\033')
        return 0;
    while (at < size && (bytes[at] < ' ' || bytes[at] >= 0x7F))
        at++;
    return at < size && bytes[at] == ']' ? at + 1 : 0;
}

/* It skips control characters in the number, and lets that overflow. */
static bool has_clipboard_number(const unsigned char *bytes, size_t at, size_t size)
{
    uint16_t number = 0;
    for (; at < size && bytes[at] != ';'; at++) {
        if (bytes[at] >= '0' && bytes[at] <= '9')
            number = (uint16_t)(number * 10 + bytes[at] - '0');
        else if ((bytes[at] >= ' ' && bytes[at] != 0x7F) ||
                 (bytes[at] && strchr("\a\030\032\033", bytes[at])))
            return false;
    }
    return at < size && (number == 52 || number == 5522);
}

static void check_harmless(const Buf *output)
{
    const unsigned char *bytes = (const unsigned char *)buf_text(output);
    for (size_t at = 0; at < output->size; at++) {
        size_t start = osc_start(bytes, at, output->size);
        INSIST(!start || !has_clipboard_number(bytes, start, output->size));
    }
    static const char *const others[] = {"\033Ptmux;", "\033]1337;Copy", "\033_far2l"};
    for (size_t i = 0; i < COUNT(others); i++)
        INSIST(!memmem(bytes, output->size, others[i], strlen(others[i])));
}

TARGET(clipboard)
{
    AUTO_BUF Buf whole = {0};
    AUTO_BUF Buf bytewise = {0};
    AUTO_BUF Buf typed = {0};
    ClipboardFilter filter = {0};
    clipboard_filter_output(&(ClipboardFilter){0}, input->data, input->size, &whole);
    for (size_t at = 0; at < input->size; at++)
        clipboard_filter_output(&filter, input->data + at, 1, &bytewise);
    INSIST(buf_equal(&whole, &bytewise));
    check_harmless(&whole);

    clipboard_filter_input(&(ClipboardFilter){0}, input->data, input->size, &typed);
    INSIST(typed.size <= input->size);
    if (!memchr(input->data, ';', input->size))
        INSIST(buf_equal(&typed, input));
}
