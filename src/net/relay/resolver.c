#include "net/relay/resolver.h"

#include <sys/uio.h>

#include "net/relay/answers.h"
#include "os/socket.h"

enum {
    MAX_QUESTION = 1024, /* a name has at most 255 bytes, and the rest are options */
    DATAGRAMS_AT_ONCE = 256,
    MAX_STREAMS = 64,
    STREAM_PATIENCE_MS = 10000,
    LENGTH_SIZE = 2, /* on a stream, before each message */
};

static Answers answers;
static size_t stream_count;

/* Datagrams */

typedef struct {
    int socket;
    SocketAddress address;
    socklen_t size;
} Sender;

static void send_datagram(void *asker, const uint8_t *data, size_t size)
{
    AUTO_FREE Sender *sender = asker;
    if (size > 0)
        best_effort(sendto(sender->socket, data, size, 0, &sender->address.any, sender->size));
}

static void hear_datagrams(int socket, short what UNUSED, void *context UNUSED)
{
    for (int count = 0; count < DATAGRAMS_AT_ONCE; count++) {
        uint8_t data[MAX_QUESTION];
        Sender from = {socket, .size = sizeof from.address};
        ssize_t size = recvfrom(socket, data, sizeof data, 0, &from.address.any, &from.size);
        if (size < 0)
            return;
        /* There is no route back to any other sender. */
        int port;
        Address address = address_from_socket(&from.address, &port);
        Sender *sender =
            address_class(address, NULL) == ADDRESS_LOOPBACK ? malloc(sizeof from) : NULL;
        if (!sender)
            continue;
        *sender = from;
        answers_ask(&answers, data, (size_t)size, true, send_datagram, sender);
    }
}

/* Streams. Each has one question open at a time, and is not read meanwhile. */

typedef struct {
    int socket;
    size_t size;
    uint8_t data[LENGTH_SIZE + MAX_QUESTION];
} Stream;

static void close_stream(Stream *stream)
{
    close(stream->socket);
    free(stream);
    stream_count--;
}

static void hear_stream(int socket, short what, void *context);

static void await_stream(Stream *stream)
{
    struct timeval patience = timeval_from_ms(STREAM_PATIENCE_MS);
    if (event_base_once(answers.hub->events, stream->socket, EV_READ, hear_stream, stream,
                        &patience) < 0)
        close_stream(stream);
}

/* The socket's buffer takes the longest answer, unless the asker has left others unread. */
static void send_on_stream(void *asker, const uint8_t *data, size_t size)
{
    Stream *stream = asker;
    uint16_t length = htons((uint16_t)size);
    struct iovec parts[] = {{&length, sizeof length}, {(void *)data, size}};
    stream->size = 0;
    if (size > 0 && writev(stream->socket, parts, COUNT(parts)) == (ssize_t)(sizeof length + size))
        await_stream(stream);
    else
        close_stream(stream);
}

static size_t whole_size(const Stream *stream)
{
    return LENGTH_SIZE + (stream->size < LENGTH_SIZE ? 0 : stream->data[0] << 8 | stream->data[1]);
}

static void hear_stream(int socket, short what UNUSED, void *context)
{
    Stream *stream = context;
    ssize_t count = read(socket, stream->data + stream->size, whole_size(stream) - stream->size);
    stream->size += (size_t)MAX(count, 0);
    if (count <= 0 || whole_size(stream) > sizeof stream->data)
        close_stream(stream);
    else if (stream->size < whole_size(stream))
        await_stream(stream);
    else
        answers_ask(&answers, stream->data + LENGTH_SIZE, stream->size - LENGTH_SIZE, false,
                    send_on_stream, stream);
}

static void accept_stream(int listener, short what UNUSED, void *context UNUSED)
{
    AUTO_CLOSE int socket = socket_accept(listener, SOCKET_NONBLOCK);
    Stream *stream = socket >= 0 && stream_count < MAX_STREAMS ? calloc(1, sizeof *stream) : NULL;
    if (!stream)
        return;
    stream->socket = take_fd(&socket);
    stream_count++;
    await_stream(stream);
}

int resolver_start(Hub *hub, int socket)
{
    int type;
    answers.hub = hub;
    answers.lookups = answers.lookups ?: lookups_new(hub->events);
    if (!answers.lookups ||
        getsockopt(socket, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof type}) < 0)
        return -1;
    struct event *event = event_new(hub->events, socket, EV_READ | EV_PERSIST,
                                    type == SOCK_DGRAM ? hear_datagrams : accept_stream, NULL);
    return event ? event_add(event, NULL) : -1;
}
