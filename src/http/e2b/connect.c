#include "http/e2b/connect.h"

#include <arpa/inet.h>

#include "http/api/body.h"
#include "os/wakeup.h"
#include "policy/quantity.h"

enum {
    USUAL_PING_S = 50,
};

void connect_add_head(Buf *out, int flags, size_t size)
{
    uint32_t ordered = htonl((uint32_t)size);
    buf_putc(out, (char)flags);
    buf_add(out, &ordered, sizeof ordered);
}

void connect_add(Buf *out, int flags, json_t *message)
{
    AUTO_JSON json_t *owned = message;
    AUTO_BUF Buf text = {0};
    json_add(&text, owned, false);
    connect_add_head(out, flags, text.size);
    buf_add(out, buf_text(&text), text.size);
    out->failed |= !owned || text.failed;
}

int connect_next(const char *data, size_t size, size_t *offset, uint64_t limit, json_t **message,
                 Error *err)
{
    if (size - *offset < CONNECT_HEAD_SIZE)
        return 0;
    const char *head = data + *offset;
    uint32_t length;
    memcpy(&length, head + 1, sizeof length);
    length = ntohl(length);
    if (*head != 0)
        return fail(err, "request", "a message has the flags %d: only uncompressed JSON is taken",
                    (unsigned char)*head);
    if (length > limit)
        return fail(err, "too_large", "a message may have at most %s", size_text(limit).text);
    if (size - *offset - CONNECT_HEAD_SIZE < length)
        return 0;
    *offset += CONNECT_HEAD_SIZE + length;
    *message = body_parse(head + CONNECT_HEAD_SIZE, length, err);
    return *message ? 1 : -1;
}

bool call_is_connect_stream(const HttpCall *call)
{
    return starts_with(call_header(call, "Content-Type") ?: "", TYPE_CONNECT);
}

int connect_send(HttpCall *call, int flags, json_t *message, Error *err)
{
    AUTO_BUF Buf framed = {0};
    connect_add(&framed, flags, message);
    return framed.failed ? fail_memory(err) : call_stream(call, framed.data, framed.size, err);
}

/* 0 if it is missing or no number. The protocol allows ten digits. */
static uint64_t header_number(const HttpCall *call, const char *name)
{
    const char *text = call_header(call, name) ?: "";
    return strlen(text) <= 10 && !text[strspn(text, "0123456789")] ? strtoull(text, NULL, 10) : 0;
}

uint64_t connect_deadline_us(const HttpCall *call)
{
    uint64_t ms = header_number(call, "Connect-Timeout-Ms");
    return ms ? now_us() + ms * 1000 : 0;
}

int connect_wait(const HttpCall *call, int fd, uint64_t deadline_us, Error *err)
{
    uint64_t seconds = header_number(call, "Keepalive-Ping-Interval") ?: USUAL_PING_S;
    uint64_t ping_us = deadline_in_ms((int)MIN(seconds, USUAL_PING_S) * 1000);
    unsigned ready =
        wait_readable(fd, call_cancel_fd(call), ms_until(earliest(ping_us, deadline_us)));
    if (ready & WAIT_CANCELLED)
        return fail_cancelled(err);
    return deadline_us && now_us() >= deadline_us ? fail_deadline(err) : ready != 0;
}
