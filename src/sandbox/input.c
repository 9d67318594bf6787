/* Input that the caller writes while the command runs, perhaps from a thread of its own. */
#include "sandbox/running.h"

#include <fcntl.h>
#include <sys/ttydefaults.h>

#include "base/export.h"
#include "os/holding.h"
#include "os/stream.h"

/* A copy, so that a close from another thread cannot pull the descriptor from under a write. */
static int borrow_input(Process *process)
{
    HOLDING(&process->input_lock);
    errno = EPIPE;
    return process->input < 0 ? -1 : fcntl(process->input, F_DUPFD_CLOEXEC, 0);
}

ssize_t process_write(Process *process, const void *data, size_t size, int timeout_ms, Error *err)
{
    AUTO_CLOSE int input = borrow_input(process);
    if (input < 0)
        return fail_errno(err, "write to the command");
    ssize_t count = stream_write_some(input, data, size);
    if (count < 0 && errno == EAGAIN) {
        /* Something that the command left running may hold the pipe and never read it. */
        struct pollfd watched[] = {{.fd = input, .events = POLLOUT}, {.fd = process->link.channel}};
        if (poll(watched, COUNT(watched), timeout_ms) <= 0)
            return HUTCH_AGAIN;
        errno = EPIPE;
        count = watched[0].revents ? stream_write_some(input, data, size) : -1;
    }
    if (count < 0 && (errno == EAGAIN || errno == EINTR))
        return HUTCH_AGAIN;
    if (count > 0) {
        char last = ((const char *)data)[count - 1];
        process->is_mid_line = last != '\n' && last != '\r';
    }
    return count < 0 ? fail_errno(err, "write to the command") : count;
}

ssize_t hutch_process_write(Process *process, const void *data, size_t size, int timeout_ms,
                            hutch_error **error)
{
    Error err;
    return export_count(process_write(process, data, size, timeout_ms, &err), &err, error);
}

void hutch_process_close_input(Process *process)
{
    HOLDING(&process->input_lock);
    if (process->input >= 0 && process_has_terminal(process))
        best_effort(
            stream_write_some(process->input, (char[]){CEOF, CEOF}, 1 + process->is_mid_line));
    close_fd(&process->input);
}

int process_resize(Process *process, int columns, int rows, Error *err)
{
    struct winsize window;
    if (!process_has_terminal(process))
        return fail(err, "usage", "the command was started without a terminal");
    if (window_make(columns, rows, &window, err) < 0)
        return -1;
    return ioctl(process->terminal.master, TIOCSWINSZ, &window) < 0
               ? fail_errno(err, "resize the command's terminal")
               : 0;
}

int hutch_process_input_fd(Process *process)
{
    HOLDING(&process->input_lock);
    return process->input;
}

int hutch_process_resize(Process *process, int columns, int rows, hutch_error **error)
{
    Error err;
    return export_status(process_resize(process, columns, rows, &err), &err, error);
}
