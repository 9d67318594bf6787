/* What the command prints: output on stdout, and notes and errors on stderr. */
#include "cli/cli.h"

#include <poll.h>
#include <termios.h>

#include "base/text.h"
#include "sandbox/clipboard.h"

/* Whoever shares the descriptor may have made it non-blocking. */
static int write_patiently(int fd, const Buf *text)
{
    for (size_t done = 0; done < text->size;) {
        ssize_t count = write(fd, text->data + done, text->size - done);
        if (count < 0 && errno == EAGAIN)
            poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, -1);
        else if (count < 0 && errno != EINTR)
            return -1;
        done += (size_t)MAX(count, 0);
    }
    return 0;
}

/* The text may be a command's, so clipboard escapes are filtered, also across calls. */
int print_text(const Buf *text, Error *err)
{
    static ClipboardFilter filter;
    AUTO_BUF Buf filtered = {0};
    if (!text->failed && isatty(STDOUT_FILENO)) {
        clipboard_filter_output(&filter, text->data, text->size, &filtered);
        text = &filtered;
    }
    if (text->failed)
        return fail_memory(err);
    return write_patiently(STDOUT_FILENO, text) < 0
               ? fail_errno_as(err, "output", "write the output")
               : 0;
}

int print_json(const json_t *value, Error *err)
{
    AUTO_BUF Buf text = {0};
    json_add(&text, value, isatty(STDOUT_FILENO));
    buf_putc(&text, '\n');
    return print_text(&text, err);
}

void print_note(const char *format, ...)
{
    AUTO_BUF Buf raw = {0};
    va_list args;
    va_start(args, format);
    buf_vprintf(&raw, format, args);
    va_end(args);

    AUTO_BUF Buf line = {0};
    buf_puts(&line, "hutch: ");
    text_add_printable(&line, buf_text(&raw));
    struct termios modes;
    bool is_raw = tcgetattr(STDERR_FILENO, &modes) == 0 && !(modes.c_oflag & OPOST);
    buf_puts(&line, is_raw ? "\r\n" : "\n");
    write_patiently(STDERR_FILENO, &line);
}

void print_error(const Error *err)
{
    AUTO_BUF Buf text = {0};
    buf_printf(&text, "hutch: %s\n", err->message);
    if (err->fix[0])
        buf_printf(&text, "  fix: %s\n", err->fix);
    write_patiently(STDERR_FILENO, &text);
}
