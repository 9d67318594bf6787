#include "net/relay/ask.h"

#include "base/clock.h"
#include "net/relay/events.h"

enum {
    /* So that a command cannot bury its owner in questions. Further hosts are refused at once. */
    MAX_QUESTIONS = 16,
    /* A host that got no answer is refused at once for this long, since programs try again. */
    REST_US = 60 * 1000 * 1000,
};

typedef struct {
    Endpoint target;
    uint64_t deadline_us; /* 0 if the entry is unused */
} Asked;

static Asked questions[MAX_QUESTIONS];

bool ask_covers(const Hub *hub, const Endpoint *target)
{
    return hub->ask_us && rules_may_ask(&hub->rules, target);
}

static bool is_remembered(const Asked *asked)
{
    return asked->deadline_us && now_us() < asked->deadline_us + REST_US;
}

static const Asked *find_or_ask(const Hub *hub, const Endpoint *target)
{
    EndpointText text = endpoint_text(target);
    Asked *unused = NULL;
    for (Asked *asked = questions; asked < questions + MAX_QUESTIONS; asked++) {
        if (!is_remembered(asked))
            unused = asked;
        else if (same(endpoint_text(&asked->target).text, text.text))
            return asked;
    }
    if (!unused || !events_tell(EVENT_QUESTION, "", text.text, ""))
        return NULL;
    *unused = (Asked){*target, now_us() + hub->ask_us};
    return unused;
}

bool ask_hold(Connection *connection, Step step)
{
    if (connection->was_held || !ask_covers(connection->hub, &connection->target))
        return false;
    const Asked *asked = find_or_ask(connection->hub, &connection->target);
    if (!asked || now_us() >= asked->deadline_us)
        return false;
    connection->was_held = connection->is_held = true;
    connection_wait(connection, -1, 0, ms_until(asked->deadline_us), step);
    return true;
}

void ask_review(Hub *hub)
{
    for (Asked *asked = questions; asked < questions + MAX_QUESTIONS; asked++)
        if (asked->deadline_us && !ask_covers(hub, &asked->target))
            asked->deadline_us = 0;
    Connection *each;
    LIST_FOREACH (each, &hub->connections, link)
        if (each->is_held && !ask_covers(hub, &each->target))
            event_active(&each->wait, EV_TIMEOUT, 0);
}
