#include "http/tunnel.h"

#include "http/clients.h"

enum {
    PIECE_SIZE = 64 * KIB
};

/*
 * Needs the lock. libmicrohttpd reports the end of such a request while it holds a lock of its own,
 * which we take under ours elsewhere. So what needs ours is done here, and not in that callback.
 */
static void close_tunnel(HttpCall *call, struct MHD_UpgradeResponseHandle *handle)
{
    client_end(call->client);
    MHD_upgrade_action(handle, MHD_UPGRADE_ACTION_CLOSE);
}

/* In libmicrohttpd's thread, once the head is out. */
static void on_upgrade(void *context, struct MHD_Connection *connection UNUSED, void *state UNUSED,
                       const char *early, size_t size, MHD_socket socket,
                       struct MHD_UpgradeResponseHandle *handle)
{
    HttpCall *call = context;
    HOLDING(&call->site->lock);
    call->is_upgraded = true;
    if (call->is_cancelled) { /* the worker has stopped waiting */
        close_tunnel(call, handle);
        return;
    }
    call->tunnel = handle;
    call->tunnel_socket = socket;
    buf_add(&call->in, early, size);
    client_stop_clock(call->client);
    pthread_cond_signal(&call->moved);
}

struct MHD_Response *tunnel_response(HttpCall *call)
{
    return MHD_create_response_for_upgrade(on_upgrade, call);
}

static bool await_socket(HttpCall *call)
{
    HOLDING(&call->site->lock);
    while (!call->tunnel && !call->is_cancelled)
        pthread_cond_wait(&call->moved, &call->site->lock);
    return call->tunnel;
}

/* Sends what waits, or else reads more. Returns false at the end of either socket. */
static bool move(int from, int to, Buf *waiting)
{
    ssize_t count;
    if (waiting->size > 0) {
        count = socket_send(to, &(struct iovec){waiting->data, waiting->size}, 1, NULL, 0);
        buf_drop_front(waiting, (size_t)MAX(count, 0));
    } else {
        char *room = buf_room(waiting, PIECE_SIZE);
        count = room ? recv(from, room, PIECE_SIZE, MSG_DONTWAIT) : 0;
        if (count > 0)
            buf_resize(waiting, (size_t)count);
    }
    return count > 0 || (count < 0 && (errno == EAGAIN || errno == EINTR));
}

static struct pollfd interest(int from, int to, const Buf *waiting)
{
    return waiting->size ? (struct pollfd){to, POLLOUT} : (struct pollfd){from, POLLIN};
}

static bool is_abandoned(HttpCall *call)
{
    HOLDING(&call->site->lock);
    return call->is_abandoned;
}

static void carry(HttpCall *call, int peer, Buf *from_peer)
{
    int client = call->tunnel_socket;
    for (;;) {
        struct pollfd watched[] = {interest(client, peer, &call->in),
                                   interest(peer, client, from_peer),
                                   {call_cancel_fd(call), POLLIN}};
        if (poll(watched, COUNT(watched), -1) < 0 && errno != EINTR)
            return;
        if ((watched[0].revents && !move(client, peer, &call->in)) ||
            (watched[1].revents && !move(peer, client, from_peer)))
            return;
        /* What a client has sent before it left is passed on, as far as that needs no wait. */
        if (watched[2].revents && !(watched[0].revents && is_abandoned(call)))
            return;
    }
}

int call_tunnel(HttpCall *call, int peer, Buf *from_peer, Error *err)
{
    buf_resize(&call->in, 0);
    call_never_ends(call);
    call_begin_foreign(call, MHD_HTTP_SWITCHING_PROTOCOLS);
    if (!await_socket(call))
        return fail_cancelled(err);
    carry(call, peer, from_peer);
    HOLDING(&call->site->lock);
    close_tunnel(call, call->tunnel);
    return 0;
}
