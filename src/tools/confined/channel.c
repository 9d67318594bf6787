#include "tools/confined/channel.h"

#include <poll.h>

#include "base/clock.h"
#include "wire/frame.h"

enum {
    /* Between two messages hutch-tools only computes, in time that grows with its input. */
    PATIENCE_US = 120 * 1000 * 1000,
    MAX_MESSAGE = 272 * MIB, /* the largest content that `write` takes, in UTF-32 */
};

static int break_off(Channel *channel, Error *err)
{
    channel->is_broken = true;
    return fail_errno(err, "talk to hutch-tools, which parses what comes from the sandbox");
}

static uint64_t deadline(const Channel *channel)
{
    return channel->is_host ? now_us() + PATIENCE_US : 0;
}

/* Takes the value. */
static int send_value(Channel *channel, ChannelType type, json_t *value, Error *err)
{
    AUTO_BUF Buf body = {0};
    pack_value(&body, value);
    json_decref(value);
    uint64_t deadline_us = deadline(channel);
    errno = EPIPE;
    for (size_t sent = 0; !channel->is_broken;) {
        int whole = frame_send_some(channel->socket, &(Outgoing){type, &body}, &sent);
        if (whole > 0)
            return 0;
        if (whole < 0)
            break;
        errno = ETIMEDOUT;
        if (poll(&(struct pollfd){channel->socket, POLLOUT}, 1, ms_until(deadline_us)) == 0)
            break;
    }
    return break_off(channel, err);
}

/* Returns the type. */
static int receive_value(Channel *channel, json_t **value, Error *err)
{
    AUTO_FRAME Frame frame = {0};
    size_t limit = channel->is_host ? MAX_MESSAGE : UINT32_MAX;
    if (frame_receive(channel->socket, &frame, limit, deadline(channel)) < 0)
        return break_off(channel, err);
    Unpacker in = unpack_start(&frame.body);
    *value = unpack_value(&in);
    errno = EPROTO;
    return *value && frame.head.type < CHANNEL_TYPES ? (int)frame.head.type
                                                     : break_off(channel, err);
}

static int answer(Channel *channel, int type, const json_t *request, const Served *served,
                  Error *err)
{
    errno = EPROTO;
    if (!served || !served->handlers[type])
        return break_off(channel, err);
    fail_memory(err); /* for a handler that hands on jansson's NULL */
    json_t *value = served->handlers[type](served->context, request, err);
    return send_value(channel, value ? CHANNEL_ANSWER : CHANNEL_FAILURE,
                      value ?: json_from_error_with_errno(err), err);
}

json_t *channel_ask(Channel *channel, ChannelType type, json_t *request, const Served *served,
                    Error *err)
{
    for (int outcome = send_value(channel, type, request, err); outcome == 0;) {
        AUTO_JSON json_t *value = NULL;
        int got = receive_value(channel, &value, err);
        if (got == CHANNEL_ANSWER)
            return TAKE(value);
        if (got == CHANNEL_FAILURE)
            outcome = json_to_error(value, err);
        else
            outcome = got < 0 ? -1 : answer(channel, got, value, served, err);
    }
    return NULL;
}

void channel_serve(Channel *channel, const Served *served)
{
    Error err;
    AUTO_JSON json_t *request = NULL;
    int type = receive_value(channel, &request, &err);
    if (type >= 0)
        answer(channel, type, request, served, &err);
}
