#include "sandbox/streams.h"

#include <sys/stat.h>
#include <termios.h>

#include "base/clock.h"
#include "base/io.h"
#include "os/socket.h"
#include "os/stream.h"

enum {
    CHUNK = 64 * KIB,
    TERMINAL_PAUSE_US = 100 * 1000,
    END_REPEAT_US = 500 * 1000,
    /* A pty holds more than it admits to, but not more than this. */
    PTY_BACKLOG = 256 * KIB,
};

int stream_pipe(int ends[2], int our_side)
{
    if (pipe_make(ends) < 0)
        return -1;
    /* Root's commands have another uid. Only who holds an end can reach it at all. */
    best_effort(fchmod(ends[0], 0666));
    if (set_nonblocking(ends[our_side]) == 0)
        return 0;
    close_fd(&ends[0]);
    close_fd(&ends[1]);
    return -1;
}

static bool would_block(ssize_t count)
{
    return count < 0 && (errno == EAGAIN || errno == EINTR);
}

/* Returns false, with errno set, if the descriptor will take nothing more. */
static bool send_waiting(int fd, Buf *waiting, size_t *sent)
{
    while (*sent < waiting->size) {
        ssize_t count = stream_write_some(fd, waiting->data + *sent, waiting->size - *sent);
        if (count <= 0)
            return would_block(count);
        *sent += (size_t)count;
    }
    if (waiting->size)
        buf_resize(waiting, 0);
    *sent = 0;
    return true;
}

struct pollfd inlet_interest(const Inlet *inlet, uint64_t *deadline_us)
{
    bool is_paused = inlet->paused_until_us > now_us();
    if (inlet->to >= 0 && (inlet->waiting.size || inlet->peeked || (inlet->from < 0 && !is_paused)))
        return (struct pollfd){.fd = inlet->to, .events = POLLOUT};
    if (is_paused)
        *deadline_us = earliest(*deadline_us, inlet->paused_until_us);
    return (struct pollfd){.fd = inlet->to < 0 || is_paused ? -1 : inlet->from, .events = POLLIN};
}

/* Reading would stop a background job, or take the keys of a pager further down the pipeline. */
static bool may_read_terminal(const Inlet *inlet)
{
    struct termios modes;
    pid_t foreground = tcgetpgrp(inlet->from);
    if (foreground >= 0 && foreground != getpgrp())
        return false;
    return inlet->is_raw || tcgetattr(inlet->from, &modes) < 0 || (modes.c_lflag & ICANON);
}

static void filter_input(Inlet *inlet)
{
    AUTO_BUF Buf typed = inlet->waiting;
    inlet->waiting = (Buf){0};
    clipboard_filter_input(&inlet->filter, typed.data, typed.size, &inlet->waiting);
}

static void take_input(Inlet *inlet)
{
    if (inlet->is_terminal && !may_read_terminal(inlet)) {
        inlet->paused_until_us = now_us() + TERMINAL_PAUSE_US;
        return;
    }
    char *room = buf_room(&inlet->waiting, CHUNK);
    ssize_t count = room ? read(inlet->from, room, CHUNK) : 0;
    if (would_block(count))
        return;
    if (count > 0) {
        buf_resize(&inlet->waiting, (size_t)count);
        if (inlet->suspend_byte >= 0 && memchr(room, inlet->suspend_byte, (size_t)count))
            inlet->suspend_us = now_us();
        if (inlet->is_filtered)
            filter_input(inlet);
        return;
    }
    /* Ctrl-D ends one read, and the terminal goes on; unless it has hung up. */
    if (inlet->end_byte >= 0)
        buf_putc(&inlet->waiting, (char)inlet->end_byte);
    if (inlet->end_byte < 0 || count < 0 || !isatty(inlet->from))
        inlet->from = -1;
}

static void consume_what_was_read(Inlet *inlet)
{
    char waste[4 * KIB];
    size_t left = inlet->peeked - MIN(inlet->peeked, stream_backlog(inlet->our_end));
    left = MIN(left, stream_backlog(inlet->from));
    inlet->consumed += left;
    inlet->peeked = 0;
    for (ssize_t count;
         left > 0 && (count = read(inlet->from, waste, MIN(left, sizeof waste))) > 0;)
        left -= (size_t)count;
}

/* Its pipe has room for one piece, and so is writable just when that has been read. That is slow.
 */
static void peek(Inlet *inlet)
{
    if (inlet->peeked)
        consume_what_was_read(inlet);
    if (inlet->consumed >= CHUNK) {
        inlet->is_peeking = false;
        pipe_resize(inlet->to, CHUNK);
        return;
    }
    ssize_t count = pipe_peek(inlet->from, inlet->to, CHUNK);
    inlet->peeked = (size_t)MAX(count, 0);
    /* A command that has filled its own input would keep us trying. */
    if (count <= 0 && (!would_block(count) || stream_backlog(inlet->our_end)))
        inlet->is_peeking = false;
}

void inlet_pump(Inlet *inlet)
{
    if (inlet->is_peeking) {
        peek(inlet);
        return;
    }
    if (inlet->waiting.size == 0 && inlet->from >= 0)
        take_input(inlet);
    else if (inlet->waiting.size == 0 && inlet->repeats_end)
        buf_putc(&inlet->waiting, (char)inlet->end_byte);
    if (inlet->repeats_end && inlet->from < 0)
        inlet->paused_until_us = now_us() + END_REPEAT_US;
    if (!send_waiting(inlet->to, &inlet->waiting, &inlet->sent) ||
        (inlet->from < 0 && inlet->waiting.size == 0 && !inlet->repeats_end))
        close_fd(&inlet->to);
}

void inlet_close(Inlet *inlet)
{
    if (inlet->peeked)
        consume_what_was_read(inlet);
    if (inlet->file >= 0) {
        size_t unread = stream_backlog(inlet->our_end) + inlet->waiting.size - inlet->sent;
        lseek(inlet->file, -(off_t)unread, SEEK_CUR);
    }
    close_fd(&inlet->to);
    close_fd(&inlet->our_end);
    buf_free(&inlet->waiting);
    *inlet = INLET_CLOSED;
}

struct pollfd outlet_interest(const Outlet *outlet)
{
    if (outlet->waiting.size)
        return (struct pollfd){.fd = outlet->to, .events = POLLOUT};
    return (struct pollfd){.fd = outlet->is_spent ? -1 : outlet->from, .events = POLLIN};
}

/* With our end closed, the command meets the same broken pipe as it would have without us. */
static void send_output(Outlet *outlet)
{
    if (send_waiting(outlet->to, &outlet->waiting, &outlet->sent))
        return;
    outlet->lost_errno = errno == EPIPE || errno == ECONNRESET ? 0 : errno;
    buf_free(&outlet->waiting);
    close_fd(&outlet->from);
    outlet->is_spent = true;
    outlet->is_shared = false;
}

static size_t take_output(Outlet *outlet, char *into, size_t size)
{
    bool is_past_its_own = outlet->is_finishing && outlet->left == 0;
    size = outlet->is_finishing ? MIN(size, MAX(outlet->left, 1)) : size;
    ssize_t count = read(outlet->from, into, size);
    if (would_block(count) && (!outlet->is_finishing || errno == EINTR))
        return 0;
    if (count <= 0 || is_past_its_own) {
        outlet->is_spent = true;
        outlet->is_shared = count > 0 || would_block(count);
        return 0;
    }
    outlet->left -= MIN(outlet->left, (size_t)count);
    return (size_t)count;
}

static void keep_tail(Outlet *outlet, const char *data, size_t size)
{
    Buf *tail = &outlet->tail;
    size_t added = MIN(size, OUTLET_TAIL);
    if (tail->size + added > (size_t)2 * OUTLET_TAIL)
        buf_drop_front(tail, tail->size + added - OUTLET_TAIL);
    if (added > 0)
        buf_add(tail, data + size - added, added);
}

size_t outlet_pump(Outlet *outlet, char *scratch, size_t size)
{
    if (outlet->waiting.size)
        send_output(outlet);
    if (outlet->waiting.size || outlet->is_spent)
        return 0;
    size_t count = take_output(outlet, scratch, size);
    keep_tail(outlet, scratch, count);
    if (outlet->to < 0) {
        capture_add(&outlet->capture, scratch, count);
    } else if (count > 0) {
        outlet->capture.total += count;
        if (outlet->is_filtered)
            clipboard_filter_output(&outlet->filter, scratch, count, &outlet->waiting);
        else
            buf_add(&outlet->waiting, scratch, count);
        send_output(outlet);
    }
    return count;
}

void outlet_finish(Outlet *outlet)
{
    outlet->is_finishing = true;
    if (!outlet->is_spent)
        outlet->left = isatty(outlet->from) ? PTY_BACKLOG : stream_backlog(outlet->from);
}

bool outlet_is_done(const Outlet *outlet)
{
    return outlet->is_spent && outlet->waiting.size == 0;
}

void outlet_close(Outlet *outlet)
{
    close_fd(&outlet->from);
    buf_free(&outlet->waiting);
    buf_free(&outlet->tail);
    capture_free(&outlet->capture);
    *outlet = OUTLET_CLOSED;
}
