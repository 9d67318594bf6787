#include "net/relay/hub.h"

#include <sys/resource.h>
#include <sys/socket.h>

#include "net/messages.h"
#include "net/relay/broker.h"
#include "net/relay/confine.h"
#include "net/relay/connection.h"

enum {
    /* For listeners, pipes, look-ups and the door's clients. */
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

/* The broker speaks only when asked, so it has died. We cannot fork another, but our successor can.
 */
static void follow_broker(int fd UNUSED, short what UNUSED, void *context UNUSED)
{
    _exit(RELAY_EXIT_REPLACE);
}

void hub_wake(Hub *hub)
{
    if (hub->awake)
        return;
    hub->awake = true;
    best_effort(send(RELAY_FD_DOOR, "", 1, MSG_DONTWAIT));
    hub->connection_limit = make_room_for_connections();
    /* Without a broker we can still refuse connections, which nobody else would do. */
    if (hub->syns >= 0 && (hub->broker = broker_start(hub->syns)) < 0)
        denials_add(
            &hub->denials, "every host",
            "use the proxy in $HUTCH_PROXY: the relay could not enter the sandbox's network");
    if (confine_relay() < 0 || !(hub->names = names_new(hub->events, hub->predecessors)))
        _exit(EXIT_FAILURE);
    if (hub->broker >= 0)
        best_effort(event_base_once(hub->events, hub->broker, EV_READ, follow_broker, NULL, NULL));
}

bool hub_permits(Hub *hub, const Endpoint *target)
{
    Verdict verdict = rules_judge(&hub->rules, target);
    if (verdict.kind != VERDICT_ALLOWED)
        denials_add(&hub->denials, endpoint_text(target).text, verdict_fix(verdict, target).text);
    return verdict.kind == VERDICT_ALLOWED;
}
