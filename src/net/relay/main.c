#include <poll.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/io.h"
#include "net/messages.h"
#include "net/relay/confine.h"
#include "net/relay/connection.h"
#include "net/relay/control.h"
#include "net/relay/entrance.h"
#include "net/relay/porter.h"
#include "net/relay/relay.h"
#include "os/resident.h"
#include "wire/frame.h"
#include "wire/pack.h"

enum {
    /* For listeners, pipes, look-ups and visitors. */
    SPARE_DESCRIPTORS = 512,
};

static size_t make_room_for_connections(void)
{
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) < 0)
        return 0;
    files.rlim_cur = MIN(files.rlim_max, 2 * MAX_CONNECTIONS + SPARE_DESCRIPTORS);
    best_effort(setrlimit(RLIMIT_NOFILE, &files));
    return (files.rlim_cur - MIN(files.rlim_cur / 2, SPARE_DESCRIPTORS)) / 2;
}

void hub_wake(Hub *hub)
{
    if (hub->awake)
        return;
    hub->awake = true;
    best_effort(send(RELAY_FD_DOOR, "", 1, MSG_DONTWAIT));
    hub->connection_limit = make_room_for_connections();
    /* Without a porter we can still turn knocks away, which nobody else would do. */
    if (hub->knocks >= 0 && (hub->porter = porter_start(hub->knocks)) < 0)
        denials_add(
            &hub->denials, "every host",
            "use the proxy in $HUTCH_PROXY: the relay could not enter the sandbox's network");
    if (confine_relay() < 0 || !(hub->names = names_new(hub->events)))
        _exit(EXIT_FAILURE);
}

bool hub_permits(Hub *hub, const Endpoint *target)
{
    Verdict verdict = rules_judge(&hub->rules, target);
    if (verdict.kind != VERDICT_ALLOWED)
        denials_add(&hub->denials, endpoint_text(target).text, verdict_fix(verdict, target).text);
    return verdict.kind == VERDICT_ALLOWED;
}

/* Returns once the init has sent them all, has failed, or the owner has given up on it. */
static int receive_sockets(Hub *hub)
{
    for (;;) {
        struct pollfd ends[] = {{RELAY_FD_LINK, POLLIN}, {RELAY_FD_OWNER, POLLIN}};
        AUTO_FRAME Frame frame = {0};
        if (poll(ends, COUNT(ends), -1) < 0 || !ends[0].revents ||
            frame_receive(RELAY_FD_LINK, &frame, sizeof(uint64_t), 0) < 0)
            return -1;
        if (frame.head.type == SOCKETS_DONE)
            return close(RELAY_FD_LINK);
        Unpacker in = unpack_start(&frame.body);
        if (entrance_add(hub, frame.head.type, frame_take_fd(&frame, 0), (int)unpack_number(&in)) <
            0)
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

static void serve(Hub *hub)
{
    if (event_base_once(hub->events, RELAY_FD_OWNER, EV_READ, set_flag, &hub->stopping, NULL) < 0)
        return;
    resident_shrink();
    while (!hub->stopping)
        if (event_base_loop(hub->events, EVLOOP_ONCE) != 0)
            return;
    flush(hub);
}

int relay_main(Error *err)
{
    struct stat info;
    if (fstat(RELAY_FD_OWNER, &info) < 0 || !S_ISSOCK(info.st_mode))
        return fail(err, "usage", "the relay is started by hutch itself");
    signal(SIGPIPE, SIG_IGN);
    best_effort(chdir("/"));

    Hub hub = {.events = event_base_new(), .knocks = -1, .porter = -1};
    if (hub.events && control_start(&hub) == 0 && receive_sockets(&hub) == 0)
        serve(&hub);
    if (hub.porter >= 0) {
        close(hub.porter);
        wait(NULL);
    }
    /* Threads may still be looking up names, so no exit handler may run. */
    _exit(EXIT_SUCCESS);
}
