#include "net/relay/flow.h"

#include "os/socket.h"
#include "os/stream.h"

enum {
    PIPE_SIZE = 256 * 1024,
    SPLICE_SIZE = 1024 * 1024,
    COPY_SIZE = 64 * 1024,
};

static bool take_pipe(Pipes *pipes, Pipe *out)
{
    if (pipes->has_spare) {
        pipes->has_spare = false;
        *out = pipes->spare;
        return true;
    }
    if (!pipes_can_splice() || pipes->count == MAX_PIPES || pipe_make_nonblocking(out->ends) < 0)
        return false;
    best_effort(pipe_resize(out->ends[0], PIPE_SIZE));
    pipes->count++;
    return true;
}

/* Only one is kept, because the room in pipes is rationed among all of a user's programs. */
static void return_pipe(Pipes *pipes, Pipe pipe, bool empty)
{
    if (empty && !pipes->has_spare) {
        pipes->spare = pipe;
        pipes->has_spare = true;
        return;
    }
    close_fd(&pipe.ends[0]);
    close_fd(&pipe.ends[1]);
    pipes->count--;
}

static FlowState sink_refused(void)
{
    return errno == EAGAIN ? FLOW_SINK_FULL : FLOW_SINK_FAILED;
}

FlowState flow_send_first(Flow *flow, int sink)
{
    while (flow->first.size > 0) {
        ssize_t sent = send(sink, flow->first.data, flow->first.size, MSG_NOSIGNAL);
        if (sent < 0)
            return sink_refused();
        buf_drop_front(&flow->first, sent);
    }
    buf_free(&flow->first);
    return FLOW_ENDED;
}

static FlowState drain_pipe(Flow *flow, Pipes *pipes, int sink)
{
    ssize_t sent = pipe_splice(flow->pipe.ends[0], sink, flow->piped);
    if (sent <= 0)
        return sink_refused();
    flow->piped -= sent;
    if (flow->piped == 0)
        return_pipe(pipes, flow->pipe, true);
    return FLOW_MOVED;
}

/* Looks at the bytes first, and then takes as many as could be sent. */
static FlowState copy(Flow *flow, int source, int sink)
{
    char bytes[COPY_SIZE];
    bool dropping = flow->limited && flow->allowance == 0;
    size_t most = flow->limited && !dropping ? MIN(flow->allowance, COPY_SIZE) : COPY_SIZE;
    ssize_t count = recv(source, bytes, most, dropping ? 0 : MSG_PEEK);
    if (count <= 0)
        return count == 0 ? FLOW_ENDED : errno == EAGAIN ? FLOW_SOURCE_DRY : FLOW_SOURCE_FAILED;
    if (dropping)
        return FLOW_MOVED;
    count = send(sink, bytes, count, MSG_NOSIGNAL);
    if (count < 0)
        return sink_refused();
    flow->allowance -= flow->limited ? count : 0;
    return recv(source, bytes, count, MSG_TRUNC) == count ? FLOW_MOVED : FLOW_SOURCE_FAILED;
}

FlowState flow_move(Flow *flow, Pipes *pipes, int source, int sink)
{
    FlowState first = flow_send_first(flow, sink);
    if (first != FLOW_ENDED)
        return first;
    if (flow->piped > 0)
        return drain_pipe(flow, pipes, sink);
    if (flow->limited || !take_pipe(pipes, &flow->pipe))
        return copy(flow, source, sink);

    ssize_t count = pipe_splice(source, flow->pipe.ends[1], SPLICE_SIZE);
    if (count > 0) {
        flow->piped = count;
        return drain_pipe(flow, pipes, sink);
    }
    return_pipe(pipes, flow->pipe, true);
    /* splice also stops at urgent data, as if nothing followed; recv goes past it. */
    return count == 0 || errno == EAGAIN ? copy(flow, source, sink) : FLOW_SOURCE_FAILED;
}

void flow_free(Flow *flow, Pipes *pipes)
{
    if (flow->piped > 0)
        return_pipe(pipes, flow->pipe, false);
    buf_free(&flow->first);
    *flow = (Flow){0};
}
