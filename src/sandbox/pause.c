#include "sandbox/pause.h"

#include <sys/socket.h>

#include "wire/protocol.h"

static int ask(int channel, MessageType type, const Pids *pids, Error *err)
{
    AUTO_FRAME Frame reply = {0};
    if (message_send(channel, type, pids->items, pids->count * sizeof *pids->items, -1) < 0 ||
        frame_receive(channel, &reply, WIRE_MAX_REPLY, 0) < 0)
        return errno == EPIPE || errno == ECONNRESET
                   ? fail(err, "sandbox_ended", "the sandbox has ended")
                   : fail_errno(err, "reach the sandbox");
    return reply.head.type == MESSAGE_DONE ? 0 : failure_read(&reply, err);
}

int sandbox_pause(Sandbox *sandbox, Error *err)
{
    AUTO_CLOSE int channel = sandbox_hold(sandbox, err);
    return channel < 0 || ask(channel, MESSAGE_PAUSE, &(Pids){0}, err) < 0 ? -1 : take_fd(&channel);
}

int sandbox_resume(int pause, Error *err)
{
    return ask(pause, MESSAGE_RESUME, &(Pids){0}, err);
}

int sandbox_resume_only(int pause, const Pids *spared, Error *err)
{
    return ask(pause, MESSAGE_RESUME_ONLY, spared, err);
}

/* Closing is not enough: a child that another thread has forked shares the descriptor. */
void pause_release(int *pause)
{
    if (*pause >= 0)
        shutdown(*pause, SHUT_RDWR);
    close_fd(pause);
}
