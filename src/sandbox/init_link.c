/* Reaching the init through its door, for the owner and for processes that have attached. */
#include "sandbox/init_link.h"

#include <fcntl.h>

#include "sandbox/state.h"

Sandbox *sandbox_attach(const Holder *holder, void *state)
{
    Sandbox *sandbox = sandbox_new();
    if (sandbox) {
        sandbox->holder = holder;
        sandbox->state = state;
    }
    return sandbox;
}

void sandbox_act_as(Sandbox *sandbox, const char *user)
{
    sandbox->user = user;
}

void *sandbox_holder_state(const Sandbox *sandbox, const Holder *holder)
{
    return sandbox->holder == holder ? sandbox->state : NULL;
}

static int reconnect(Sandbox *sandbox, Error *err)
{
    ticket_drop(&sandbox->ticket);
    sandbox->generation++;
    return sandbox->holder->connect(sandbox->state, &sandbox->ticket, err);
}

static bool door_is_gone(void)
{
    return errno == ECONNREFUSED || errno == ECONNRESET || errno == ENOTCONN || errno == EPIPE;
}

/* Returns a channel to the init. If `monitor` is given, it gets one to the monitor, or -1. */
static int enter_doors(const Ticket *ticket, int *monitor)
{
    AUTO_CLOSE int channel = door_enter(ticket->door);
    if (channel >= 0 && monitor && ticket->monitor >= 0 &&
        (*monitor = door_enter(ticket->monitor)) < 0)
        return -1;
    return take_fd(&channel);
}

static int enter(Sandbox *sandbox, bool must_reconnect, int *monitor, Error *err)
{
    enum {
        ATTEMPTS = 8
    };
    must_reconnect |= sandbox->ticket.door < 0;
    for (int attempt = 0; attempt < ATTEMPTS; attempt++, must_reconnect = true) {
        if (must_reconnect && !sandbox->holder)
            break;
        if (must_reconnect && reconnect(sandbox, err) < 0)
            return -1;
        int channel = enter_doors(&sandbox->ticket, monitor);
        if (channel >= 0)
            return channel;
        if (!door_is_gone())
            return fail_errno(err, "reach the sandbox");
    }
    return fail(err, "sandbox_ended", "the sandbox has ended");
}

int init_link_open(Sandbox *sandbox, const InitLink *failed, InitLink *link, Error *err)
{
    lock_take(&sandbox->lock);
    bool must_reconnect = failed && failed->generation == sandbox->generation;
    int monitor = -1;
    int channel = enter(sandbox, must_reconnect, &monitor, err);
    *link = (InitLink){.channel = channel,
                       .relay = -1,
                       .monitor = monitor,
                       .generation = sandbox->generation,
                       .is_single = sandbox->is_single};
    if (link->channel >= 0 && sandbox->ticket.relay >= 0)
        link->relay = fcntl(sandbox->ticket.relay, F_DUPFD_CLOEXEC, 0);
    int status = link->channel < 0 ? -1 : profile_read(&link->profile, &sandbox->ticket, err);
    if (status == 0 && sandbox->user && link->profile.user)
        link->profile.user = arena_copy(&link->profile.arena, sandbox->user);
    lock_give(&sandbox->lock);
    return status;
}

bool init_link_catch_up(const Sandbox *sandbox, InitLink *link)
{
    profile_read_report(&link->profile, &sandbox->ticket);
    return link->generation == sandbox->generation;
}

void init_link_close(InitLink *link)
{
    close_fd(&link->channel);
    close_fd(&link->relay);
    close_fd(&link->monitor);
    profile_free(&link->profile);
}

int sandbox_hold(Sandbox *sandbox, Error *err)
{
    lock_take(&sandbox->lock);
    int channel = enter(sandbox, false, NULL, err);
    lock_give(&sandbox->lock);
    return channel;
}
