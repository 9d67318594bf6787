#include "net/relay/relay.h"

#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/io.h"
#include "base/pack.h"
#include "net/messages.h"
#include "net/relay/connection.h"
#include "net/relay/control.h"
#include "net/relay/entrance.h"
#include "net/relay/events.h"
#include "os/resident.h"
#include "wire/frame.h"

/* Returns once the init has sent them all, has failed, or the owner has given up on it. */
static int receive_sockets(Hub *hub)
{
    for (;;) {
        AUTO_FRAME Frame frame = {0};
        if (frame_receive(RELAY_FD_OWNER, &frame, sizeof(uint64_t), 0) < 0)
            return -1;
        if (frame.head.type == SOCKETS_DONE)
            return 0;
        Unpacker in = unpack_start(&frame.body);
        int port = (int)unpack_number(&in);
        if (entrance_add(hub, frame.head.type, frame_take_fd(&frame, 0), port) < 0)
            return -1;
    }
}

static void set_flag(int fd UNUSED, short what UNUSED, void *flag)
{
    *(bool *)flag = true;
}

/* A command may write and exit at once. What it wrote must still arrive. */
static void flush(Hub *hub)
{
    bool overdue = false;
    struct timeval patience = timeval_from_ms(RELAY_FLUSH_MS);
    if (event_base_once(hub->events, -1, EV_TIMEOUT, set_flag, &overdue, &patience) < 0)
        return;
    while (!overdue && connections_are_sending(hub))
        if (event_base_loop(hub->events, EVLOOP_ONCE) != 0)
            return;
}

/* The owner has kept the sockets of the start. The ports of rules that came later are lost. */
static void take_over(Hub *hub)
{
    Error ignored;
    hub_wake(hub);
    best_effort(entrances_follow_rules(hub, &hub->rules, &ignored));
    denials_add(&hub->denials, "every open connection",
                "connect again: the network relay died, and was replaced");
}

static void serve(Hub *hub)
{
    events_start();
    if (hub->predecessors > 0)
        take_over(hub);
    if (event_base_once(hub->events, RELAY_FD_OWNER, EV_READ, set_flag, &hub->stopping, NULL) < 0)
        return;
    resident_shrink();
    while (!hub->stopping)
        if (event_base_loop(hub->events, EVLOOP_ONCE) != 0)
            return;
    flush(hub);
}

int relay_main(const Inspector *inspector)
{
    struct stat info;
    if (fstat(RELAY_FD_OWNER, &info) < 0 || !S_ISSOCK(info.st_mode)) {
        fputs("the relay is a part of hutch, and is not run by hand\n", stderr);
        return 125;
    }
    signal(SIGPIPE, SIG_IGN);
    best_effort(chdir("/"));

    Hub hub = {.events = event_base_new(), .inspector = inspector, .syns = -1, .broker = -1};
    if (hub.events && control_start(&hub) == 0 && receive_sockets(&hub) == 0)
        serve(&hub);
    connections_end(&hub);
    if (hub.broker >= 0) {
        close(hub.broker);
        wait(NULL);
    }
    /* Threads may still be looking up names, so no exit handler may run. */
    _exit(EXIT_SUCCESS);
}
