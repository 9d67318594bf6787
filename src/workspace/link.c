#include "workspace/link.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "os/socket.h"
#include "workspace/request.h"

enum {
    CONNECT_PATIENCE_S = 5
};

int link_connect(const Store *store)
{
    AUTO_CLOSE int fd = socket_make(AF_UNIX, SOCK_STREAM);
    if (fd < 0)
        return -1;
    /* connect waits while the keeper's queue is full, as a frozen one's becomes in the end. */
    struct timeval patience = {.tv_sec = CONNECT_PATIENCE_S};
    best_effort(setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience));
    while (socket_connect_at(fd, store->folder, store->path, STORE_SOCKET) < 0)
        if (errno != EINTR)
            return -1;
    return link_peer(fd) < 0 ? -1 : take_fd(&fd);
}

int link_listen(const Store *store)
{
    AUTO_CLOSE int fd = socket_make(AF_UNIX, SOCK_STREAM | SOCKET_NONBLOCK);
    unlinkat(store->folder, STORE_SOCKET, 0);
    if (fd < 0 || socket_bind_at(fd, store->folder, store->path, STORE_SOCKET) < 0 ||
        fchmodat(store->folder, STORE_SOCKET, 0600, 0) < 0 || listen(fd, SOMAXCONN) < 0)
        return -1;
    return take_fd(&fd);
}

pid_t link_peer(int socket)
{
    uid_t uid = 0;
    pid_t pid = socket_peer(socket, &uid);
    if (pid < 0)
        return -1;
    errno = EPERM;
    return uid == geteuid() ? pid : -1;
}

int link_send(int socket, LinkType type, const json_t *value, const int *fds, size_t fd_count)
{
    AUTO_BUF Buf body = {0};
    if (value)
        json_add(&body, value, false);
    if (body.failed || body.size > REQUEST_MAX_SIZE) {
        errno = body.failed ? ENOMEM : EMSGSIZE;
        return -1;
    }
    return frame_send(socket, type, &body, fds, fd_count);
}

void link_send_error(int socket, const Error *error)
{
    AUTO_JSON json_t *value = json_from_error_with_errno(error);
    best_effort(link_send(socket, LINK_ERROR, value, NULL, 0));
}

json_t *link_pack_texts(const Strings *texts)
{
    AUTO_JSON json_t *array = json_array();
    vec_each (text, texts)
        if (*text && json_array_append_new(array, json_exact(*text)) < 0)
            return NULL;
    return TAKE(array);
}

void link_unpack_texts(const json_t *array, Arena *arena, Strings *out)
{
    for (size_t i = 0; i < json_array_size(array); i++) {
        AUTO_BUF Buf text = {0};
        arena->failed |= !json_add_exact(&text, json_array_get(array, i)) ||
                         !vec_push(out, arena_copy(arena, buf_text(&text)));
    }
}

json_t *link_parse(const char *json, size_t size, Error *err)
{
    json_t *value = json_loadb(json, size, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
    if (!value)
        fail(err, "protocol", "a message between a keeper and its client is malformed");
    return value;
}

int link_error(const Frame *frame, Error *err)
{
    if (frame->head.type != LINK_ERROR)
        return fail(err, "protocol", "the keeper answered out of turn");
    AUTO_JSON json_t *value = link_parse(buf_text(&frame->body), frame->body.size, err);
    return value ? json_to_error(value, err) : -1;
}
