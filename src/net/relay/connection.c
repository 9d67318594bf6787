#include "net/relay/connection.h"

#include <stdio.h>

#include "policy/network/request_verdict.h"

void socket_reset_on_close(int fd, bool resets)
{
    struct linger linger = {.l_onoff = resets};
    if (fd >= 0)
        best_effort(setsockopt(fd, SOL_SOCKET, SO_LINGER, &linger, sizeof linger));
}

static void refuse_one_more(Hub *hub, int client)
{
    VerdictText fix;
    snprintf(fix.text, sizeof fix.text, "keep at most %zu connections open at once",
             hub->connection_limit);
    denials_add(&hub->denials, "one more connection", fix.text);
    socket_reset_on_close(client, true);
    close_fd(&client);
}

Connection *connection_new(Hub *hub, int client)
{
    bool has_room = hub->connection_count < hub->connection_limit;
    Connection *connection = has_room ? calloc(1, sizeof *connection) : NULL;
    if (!connection) {
        refuse_one_more(hub, client);
        return NULL;
    }
    socket_reset_on_close(client, true);
    connection->hub = hub;
    connection->sides[CLIENT].fd = client;
    connection->sides[SERVER].fd = -1;
    LIST_INSERT_HEAD(&hub->connections, connection, link);
    hub->connection_count++;
    return connection;
}

static void stop_event(struct event *event)
{
    if (event_initialized(event))
        event_del(event);
}

static void end(Connection *connection, bool resets)
{
    stop_event(&connection->wait);
    waiter_cancel(&connection->dial.waiter);
    if (connection->session)
        connection->hub->inspector->release(connection);
    for (Side *side = connection->sides; side < connection->sides + 2; side++) {
        stop_event(&side->event);
        flow_free(&side->flow, &connection->hub->pipes);
        socket_reset_on_close(side->fd, resets);
        close_fd(&side->fd);
    }
    buf_free(&connection->opening);
    LIST_REMOVE(connection, link);
    connection->hub->connection_count--;
    free(connection);
}

void connection_close(Connection *connection)
{
    end(connection, false);
}

void connection_reset(Connection *connection)
{
    if (connection->syn.port && connection->sides[CLIENT].fd < 0)
        syn_refuse(connection->hub->syns, &connection->syn);
    end(connection, true);
}

static void take_step(int fd UNUSED, short what, void *context)
{
    Connection *connection = context;
    connection->is_held = false;
    connection->step(connection, what == EV_TIMEOUT);
}

bool connection_wait(Connection *connection, int fd, short what, int timeout_ms, Step step)
{
    struct timeval timeout = timeval_from_ms(timeout_ms);
    stop_event(&connection->wait);
    connection->step = step;
    event_assign(&connection->wait, connection->hub->events, fd, what, take_step, connection);
    if (event_add(&connection->wait, &timeout) == 0)
        return true;
    connection_reset(connection);
    return false;
}

ssize_t connection_receive(int fd, Buf *into, size_t most)
{
    char bytes[16 * 1024];
    ssize_t count = recv(fd, bytes, MIN(sizeof bytes, most - into->size), 0);
    if (count > 0)
        buf_add(into, bytes, count);
    if (!into->failed)
        return count;
    errno = ENOMEM;
    return -1;
}

bool connection_is_inspected(const Connection *connection)
{
    const Hub *hub = connection->hub;
    return hub->inspector && !connection->inwards &&
           rules_inspect(&hub->rules, &connection->target);
}

bool connections_have_syn(const Hub *hub, const Syn *syn)
{
    const Connection *connection;
    LIST_FOREACH (connection, &hub->connections, link)
        if (memcmp(&connection->syn, syn, sizeof *syn) == 0)
            return true;
    return false;
}

static bool is_sending(const Connection *connection)
{
    const Side *inside = &connection->sides[connection->inwards ? SERVER : CLIENT];
    return inside->fd >= 0 && !inside->ended && !connection->is_held;
}

bool connections_are_sending(const Hub *hub)
{
    const Connection *connection;
    LIST_FOREACH (connection, &hub->connections, link)
        if (is_sending(connection))
            return true;
    return false;
}

void connections_end(Hub *hub)
{
    for (Connection *next, *each = LIST_FIRST(&hub->connections); each; each = next) {
        next = LIST_NEXT(each, link);
        end(each, is_sending(each) || each->sides[CLIENT].broken || each->sides[SERVER].broken);
    }
}

static bool is_still_allowed(const Connection *connection)
{
    const Rules *rules = &connection->hub->rules;
    const Dial *dial = &connection->dial;
    Endpoint peer = endpoint_at(dial->peer, connection->target.port);
    if (rules_judge(rules, &connection->target).kind != VERDICT_ALLOWED)
        return false;
    return !dial->tried || dial->upstream ||
           rules_judge_resolved(rules, &peer).kind == VERDICT_ALLOWED;
}

void connections_review(Hub *hub)
{
    for (Connection *next, *each = LIST_FIRST(&hub->connections); each; each = next) {
        next = LIST_NEXT(each, link);
        bool is_unread = !each->session && event_initialized(&each->sides[CLIENT].event);
        if ((each->ruled && !is_still_allowed(each)) ||
            (is_unread && connection_is_inspected(each)))
            connection_reset(each);
    }
}
