#include "mcp/elicit.h"

#include "base/clock.h"
#include "workspace/asker.h"
#include "workspace/log.h"

enum {
    MAX_OPEN = 64 /* past that, the oldest question's answer no longer counts */
};

typedef struct Elicitation {
    Asker *asker;
    uint64_t next_look_us;
    json_int_t last_id;
    HostQuestion open[MAX_OPEN]; /* by their ids; the host is empty once it is answered */
} Elicitation;

/* An empty object stands for forms, which is all that the first revision with elicitation had. */
static bool takes_forms(const json_t *capabilities)
{
    const json_t *modes = json_object_get(capabilities, "elicitation");
    return json_is_object(modes) &&
           (json_object_size(modes) == 0 || json_object_get(modes, "form"));
}

void elicit_begin(Session *session, const json_t *capabilities)
{
    if (session->elicitation || !session->transport.takes_requests || !takes_forms(capabilities))
        return;
    Error ignored;
    AUTO_STORE Store *store = workspace_store(session->setup.workspace, &ignored);
    AUTO_ASKER Asker *asker = store ? asker_new(store, &ignored) : NULL;
    if (asker && (session->elicitation = calloc(1, sizeof(Elicitation))))
        session->elicitation->asker = TAKE(asker);
}

/* The field is there because some clients accept an empty form without showing it. */
static json_t *make_form(const HostQuestion *question)
{
    return json_pack(
        "{so s{ss s{s{ss so sb}} s[s]}}", "message",
        json_sprintf("A command in the sandbox wants to connect to `%s`. It has chosen "
                     "that name itself, and waits %d s.",
                     question->host, question->seconds_left),
        "requestedSchema", "type", "object", "properties", "allow", "type", "boolean", "title",
        json_string("Allow this host"), "default", false, "required", "allow");
}

int session_tick(Session *session)
{
    Elicitation *elicitation = session->elicitation;
    if (!elicitation)
        return -1;
    if (now_us() < elicitation->next_look_us)
        return ms_until(elicitation->next_look_us);
    for (HostQuestion question; asker_next(elicitation->asker, &question);) {
        json_int_t id = ++elicitation->last_id;
        elicitation->open[id % MAX_OPEN] = question;
        AUTO_JSON json_t *request = rpc_request(id, "elicitation/create", make_form(&question));
        session->transport.send(session->transport.state, NULL, request, false);
    }
    elicitation->next_look_us = deadline_in_ms(LOG_POLL_MS);
    return LOG_POLL_MS;
}

void elicit_receive(Session *session, const json_t *response)
{
    Elicitation *elicitation = session->elicitation;
    json_int_t id = json_integer_value(json_object_get(response, "id"));
    if (!elicitation || id < 1 || id > elicitation->last_id ||
        id <= elicitation->last_id - MAX_OPEN)
        return;
    HostQuestion question = elicitation->open[id % MAX_OPEN];
    elicitation->open[id % MAX_OPEN].host[0] = '\0';
    const json_t *result = json_object_get(response, "result");
    bool is_accepted = rpc_text_is(json_object_get(result, "action"), "accept");
    if (!*question.host ||
        !(is_accepted || rpc_text_is(json_object_get(result, "action"), "decline")))
        return;
    bool allows =
        is_accepted && json_is_true(json_object_get(json_object_get(result, "content"), "allow"));
    Error err;
    if (asker_answer(elicitation->asker, question.host, allows, &err) < 0 &&
        session->transport.warn)
        session->transport.warn(session->transport.state, &err);
}

void elicit_end(Session *session)
{
    if (session->elicitation)
        hutch_asker_free(session->elicitation->asker);
    free(TAKE(session->elicitation));
}
