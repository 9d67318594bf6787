#include "keeper/answer.h"

#include "base/pack.h"
#include "keeper/services.h"
#include "workspace/link.h"
#include "workspace/sources.h"

void service_progress(const OperationCall *call, json_t *notice)
{
    if (notice)
        best_effort(link_send(call->cancel_fd, LINK_NOTICE, notice, NULL, 0));
    json_decref(notice);
}

static json_t *dispatch(const KeeperSite *site, const char *name, OperationCall *call, Error *err)
{
    const Operation *operation = operation_find(name);
    if (!(operation && operation->traits & IGNORES_SOURCES) &&
        sources_check(site->keeper.store, json_object_get(site->record, "sources"), err) < 0)
        return NULL;
    if (operation && operation->needs >= NEEDS_KEEPER)
        return operation->run(call, err);
    for (size_t i = 0; services[i]; i++)
        for (const Handler *handler = services[i]->handlers; handler && handler->name; handler++)
            if (same(handler->name, name)) {
                call->state = site->states[i];
                return handler->serve(call, err);
            }
    fail(err, "protocol", "the keeper knows no request named \"%s\"", name);
    return NULL;
}

static int send_answer(int socket, const OperationCall *call, const json_t *value)
{
    const Buf *text = &call->answer_text;
    if (!text->size && !text->failed)
        return link_send(socket, LINK_ANSWER, value, call->answer_fds, call->answer_fd_count);
    errno = EMSGSIZE;
    return text->size > REQUEST_MAX_SIZE
               ? -1
               : frame_send(socket, LINK_ANSWER, text, call->answer_fds, call->answer_fd_count);
}

void answer_request(const KeeperSite *site, int socket, const json_t *message, Frame *frame)
{
    AUTO_JSON json_t *no_arguments = json_object();
    const json_t *arguments = json_object_get(message, "arguments");
    OperationCall call = {.workspace = site->keeper.sandbox,
                          .store = site->keeper.store,
                          .keeper = &site->keeper,
                          .arguments = json_is_object(arguments) ? arguments : no_arguments,
                          .cancel_fd = socket};
    size_t json_size = strlen(buf_text(&frame->body));
    if (json_size < frame->body.size)
        call.data = (Buf){.data = frame->body.data + json_size + 1,
                          .size = frame->body.size - json_size - 1};
    else
        frame_clear(frame);

    AUTO_ARENA Arena arena = {0};
    AUTO_VEC Strings words = {0};
    link_unpack_texts(json_object_get(message, "words"), &arena, &words);
    arena.failed |= !vec_push(&words, NULL); /* so that they can be a command's */
    call.words = (Strings){words.items, words.count - 1};

    Error err;
    fail_memory(&err); /* for a handler that hands on jansson's NULL */
    AUTO_JSON json_t *value =
        arena.failed ? NULL : dispatch(site, json_get_text(message, "name") ?: "", &call, &err);
    if (value && send_answer(socket, &call, value) < 0) {
        fail_errno(&err, "send the answer");
        json_decref(TAKE(value));
    }
    if (!value)
        link_send_error(socket, &err);
    for (size_t i = 0; i < call.answer_fd_count; i++)
        close_fd(&call.answer_fds[i]);
    buf_free(&call.answer_text);
    if (call.afterwards.run)
        call.afterwards.run(call.afterwards.context);
}

json_t *question_read(const KeeperSite *site, const Frame *frame, Error *err)
{
    const char *json = buf_text(&frame->body);
    size_t size = strlen(json);
    if (json_check_cost(json, size, err) < 0)
        return NULL;
    AUTO_JSON json_t *message = link_parse(json, size, err);
    if (!message || same(json_get_text(message, "version") ?: "", HUTCH_VERSION))
        return TAKE(message);
    fail(err, "version", "the workspace is kept open by another version of hutch, " HUTCH_VERSION);
    with_fix(err, "hutch stop %s", site->keeper.store->name);
    return NULL;
}

void answer_ticket(const KeeperSite *site, int socket, const Frame *frame)
{
    if (!same(buf_text(&frame->body), LINK_VERSION))
        return;
    const Keeper *keeper = &site->keeper;
    Error err;
    if (sources_check(keeper->store, json_object_get(site->record, "sources"), &err) < 0) {
        link_send_error(socket, &err);
        return;
    }
    Ticket ticket = *sandbox_ticket(keeper->sandbox);
    bool is_private = !policy_has(keeper->policy, OPT_WORKDIR);
    AUTO_BUF Buf settings = {0};
    pack_text(&settings, is_private ? NULL : sandbox_plan(keeper->sandbox)->workdir);
    buf_add(&settings, ticket.settings.data, ticket.settings.size);
    ticket.settings = settings;
    best_effort(ticket_send(socket, LINK_TICKET, &ticket));
}
