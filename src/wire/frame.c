#include "wire/frame.h"

#include <poll.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "os/socket.h"

static int wait_for(int socket, short events, uint64_t deadline_us)
{
    struct pollfd wanted = {.fd = socket, .events = events};
    int ready = poll(&wanted, 1, ms_until(deadline_us));
    if (ready == 0)
        errno = ETIMEDOUT;
    return ready > 0 || errno == EINTR ? 0 : -1;
}

static void skip_sent(struct iovec parts[2], size_t sent)
{
    for (int i = 0; i < 2; i++) {
        size_t step = MIN(sent, parts[i].iov_len);
        parts[i].iov_base = (char *)parts[i].iov_base + step;
        parts[i].iov_len -= step;
        sent -= step;
    }
}

/*
 * Whether to repeat a failed send. A lost message would often leave the other end waiting for ever,
 * so a shortage in the kernel is retried for up to a second.
 */
static bool may_send_again(int socket, int *shortages)
{
    enum {
        MAX_SHORTAGES = 100,
        PAUSE_MS = 10,
    };
    /* ETOOMANYREFS: a burst of launches has reached the user's limit on descriptors in flight. */
    bool is_shortage = errno == ENOMEM || errno == ENOBUFS || errno == ETOOMANYREFS;
    if (is_shortage && ++*shortages <= MAX_SHORTAGES) {
        poll(NULL, 0, PAUSE_MS);
        return true;
    }
    return errno == EINTR || (errno == EAGAIN && wait_for(socket, POLLOUT, 0) == 0);
}

int frame_send_some(int socket, const Outgoing *frame, size_t *sent)
{
    const Buf *body = frame->body;
    if (body && (body->failed || body->size > UINT32_MAX)) {
        errno = body->failed ? ENOMEM : EMSGSIZE;
        return -1;
    }
    uint32_t head[2] = {frame->type, body ? (uint32_t)body->size : 0};
    char *data = body && body->size ? body->data : (char *)head;
    for (int shortages = 0; *sent < sizeof head + head[1];) {
        struct iovec parts[2] = {{head, sizeof head}, {data, head[1]}};
        skip_sent(parts, *sent);
        ssize_t count = socket_send(socket, parts, 2, frame->fds, *sent ? 0 : frame->fd_count);
        if (count >= 0)
            *sent += (size_t)count;
        else if (errno == EAGAIN)
            return 0;
        else if (!may_send_again(socket, &shortages))
            return -1;
    }
    return 1;
}

int frame_send(int socket, uint32_t type, const Buf *body, const int *fds, size_t fd_count)
{
    for (size_t sent = 0;;) {
        int whole = frame_send_some(socket, &(Outgoing){type, body, fds, fd_count}, &sent);
        if (whole != 0)
            return MIN(whole, 0);
        if (wait_for(socket, POLLOUT, 0) < 0)
            return -1;
    }
}

/* The count received, 0 if nothing waits, or -1. */
static ssize_t receive_part(int socket, Frame *frame, void *into, size_t size)
{
    size_t fd_count = FRAME_MAX_FDS - frame->fd_count;
    ssize_t count = socket_receive(socket, into, size, frame->fds + frame->fd_count, &fd_count);
    frame->fd_count += fd_count;
    if (count == 0) {
        errno = ECONNRESET;
        return -1;
    }
    return count < 0 && (errno == EAGAIN || errno == EINTR) ? 0 : count;
}

int frame_receive_some(int socket, Frame *frame, size_t limit)
{
    while (frame->head_received < sizeof frame->head) {
        ssize_t count = receive_part(socket, frame, (char *)&frame->head + frame->head_received,
                                     sizeof frame->head - frame->head_received);
        if (count <= 0)
            return (int)count;
        frame->head_received += (size_t)count;
    }
    if (frame->head.size > limit) {
        errno = EMSGSIZE;
        return -1;
    }
    while (frame->body.size < frame->head.size) {
        size_t missing = frame->head.size - frame->body.size;
        char *room = buf_room(&frame->body, missing);
        if (!room) {
            errno = ENOMEM;
            return -1;
        }
        ssize_t count = receive_part(socket, frame, room, missing);
        if (count <= 0)
            return (int)count;
        buf_resize(&frame->body, frame->body.size + (size_t)count);
    }
    return 1;
}

int frame_receive(int socket, Frame *frame, size_t limit, uint64_t deadline_us)
{
    for (;;) {
        int whole = frame_receive_some(socket, frame, limit);
        if (whole != 0)
            return MIN(whole, 0);
        if (wait_for(socket, POLLIN, deadline_us) < 0)
            return -1;
    }
}

int frame_take_fd(Frame *frame, size_t index)
{
    return index < frame->fd_count ? take_fd(&frame->fds[index]) : -1;
}

void frame_clear(Frame *frame)
{
    for (size_t i = 0; i < frame->fd_count; i++)
        close_fd(&frame->fds[i]);
    buf_free(&frame->body);
    *frame = (Frame){0};
}

int door_make(int ends[2])
{
    return socket_pair(SOCK_DGRAM, ends);
}

int door_enter(int door)
{
    int ends[2];
    if (socket_pair(SOCK_STREAM, ends) < 0)
        return -1;
    AUTO_CLOSE int ours = ends[0];
    AUTO_CLOSE int theirs = ends[1];
    struct iovec byte = {"", 1};
    for (int shortages = 0; socket_send(door, &byte, 1, &theirs, 1) < 0;)
        if (!may_send_again(door, &shortages))
            return -1;
    return take_fd(&ours);
}

int door_accept(int door)
{
    char byte;
    int channel = -1;
    size_t count = 1;
    if (socket_receive(door, &byte, 1, &channel, &count) >= 0 && count == 0)
        errno = EBADMSG;
    return channel;
}
