#include "net/relay/opening.h"

#include <ctype.h>
#include <strings.h>

enum {
    TLS_ALERT = 21,
    TLS_HANDSHAKE = 22,
    TLS_MAJOR_VERSION = 3,
    TLS_CLIENT_HELLO = 1,
    TLS_SERVER_NAME = 0,
};

/* Reading past the end sets `failed` and gives nothing, so a caller checks once. */
typedef struct {
    Slice rest;
    bool failed;
} Reader;

static Reader read_bytes(Reader *in, size_t size)
{
    if (in->failed || size > in->rest.size) {
        *in = (Reader){{in->rest.data, 0}, true};
        return *in;
    }
    Reader part = {{in->rest.data, size}};
    in->rest = (Slice){in->rest.data + size, in->rest.size - size};
    return part;
}

static size_t read_number(Reader *in, size_t width)
{
    Slice digits = read_bytes(in, width).rest;
    size_t number = 0;
    for (size_t at = 0; at < digits.size; at++)
        number = number << 8 | (uint8_t)digits.data[at];
    return number;
}

/* What follows a length of that width. */
static Reader read_vector(Reader *in, size_t width)
{
    return read_bytes(in, read_number(in, width));
}

static bool add_host(Opening *opening, Slice text, bool with_port)
{
    Endpoint *host = &opening->hosts[opening->host_count++];
    if (!endpoint_parse(text.data, text.size, host))
        return false;
    if (!with_port)
        host->port = 0;
    return true;
}

static bool read_server_name(Reader extension, Opening *opening)
{
    Reader list = read_vector(&extension, 2);
    size_t kind = read_number(&list, 1);
    Reader name = read_vector(&list, 2);
    bool alone = !list.rest.size && !extension.rest.size && !opening->host_count;
    return !name.failed && kind == 0 && alone && add_host(opening, name.rest, false);
}

/* RFC 8446, section 4.1.2, and RFC 6066, section 3. */
static bool read_client_hello(Reader hello, Opening *opening)
{
    read_bytes(&hello, 2 + 32); /* version, random */
    read_vector(&hello, 1);     /* session */
    read_vector(&hello, 2);     /* ciphers */
    read_vector(&hello, 1);     /* compression */
    if (hello.rest.size == 0)
        return !hello.failed;
    Reader extensions = read_vector(&hello, 2);
    while (extensions.rest.size > 0) {
        size_t kind = read_number(&extensions, 2);
        Reader extension = read_vector(&extensions, 2);
        if (kind == TLS_SERVER_NAME && !read_server_name(extension, opening))
            return false;
    }
    return !extensions.failed && hello.rest.size == 0;
}

/* The hello may be spread over many records. */
static OpeningState read_tls(Slice bytes, Opening *opening)
{
    AUTO_BUF Buf message = {0};
    for (Reader records = {bytes}; records.rest.size > 0;) {
        size_t kind = read_number(&records, 1);
        read_bytes(&records, 2);
        Reader fragment = read_vector(&records, 2);
        if (kind != TLS_HANDSHAKE)
            return OPENING_BAD;
        buf_add(&message, fragment.rest.data, fragment.rest.size);

        Reader in = {{buf_text(&message), message.size}};
        size_t message_kind = read_number(&in, 1);
        if (message.failed || (!in.failed && message_kind != TLS_CLIENT_HELLO))
            return OPENING_BAD;
        Reader hello = read_vector(&in, 3);
        if (!hello.failed)
            return read_client_hello(hello, opening) ? OPENING_READ : OPENING_BAD;
    }
    return bytes.size < OPENING_MAX_SIZE ? OPENING_PARTIAL : OPENING_BAD;
}

static OpeningState read_http(Slice bytes, Opening *opening)
{
    AUTO_MESSAGE Message head = {0};
    MessageState state = message_read_head(&head, HTTP_REQUEST, bytes);
    if (state != MESSAGE_HEAD)
        return state == MESSAGE_PARTIAL ? OPENING_PARTIAL : OPENING_BAD;

    const char *host = "";
    Target target = message_target(&head);
    bool good = message_find(&head, "Host", &host) <= 1;
    /* A host in the first line counts for more than the field. */
    if (same(head.method, "CONNECT"))
        good = good && add_host(opening, slice_of(&head.line), true);
    else if (target.scheme.size > 0)
        good = good && add_host(opening, target.authority, false);
    if (*host)
        good = good && add_host(opening, (Slice){host, strlen(host)}, false);
    return good ? OPENING_READ : OPENING_BAD;
}

/* Telling HTTP from other protocols. All counts as HTTP that the most lenient server might take. */

static bool begins(Slice slice, const char *text)
{
    return slice.size >= strlen(text) && strncasecmp(slice.data, text, strlen(text)) == 0;
}

static Slice take_while(Slice *rest, bool is_space)
{
    size_t size = 0;
    while (size < rest->size && (isspace((uint8_t)rest->data[size]) != 0) == is_space)
        size++;
    return slice_take(rest, size);
}

static Slice take_word(Slice *rest)
{
    take_while(rest, true);
    return take_while(rest, false);
}

/* What HTTP/2 in the clear starts with is no request, and names no host. */
static bool is_request_line(Slice line)
{
    size_t count = 0;
    Slice last = {0};
    if (begins(line, "PRI * HTTP/2.0\r"))
        return false;
    for (Slice word; (word = take_word(&line)).size > 0; count++)
        last = word;
    return count >= 3 && begins(last, "HTTP/");
}

/* For a first line that is too long to wait for. */
static bool could_be_request(Slice start)
{
    Slice method = take_word(&start);
    Slice target = take_word(&start);
    return method.size == 0 || begins(target, "/") || begins(target, "http") ||
           (target.size == 0 && method.size < OPENING_MAX_SIZE / 2);
}

static OpeningState read_any(Slice bytes, Opening *opening)
{
    /* Some servers skip an alert that comes before the hello. */
    if (bytes.size >= 2 && bytes.data[1] == TLS_MAJOR_VERSION &&
        (bytes.data[0] == TLS_HANDSHAKE || bytes.data[0] == TLS_ALERT))
        return read_tls(bytes, opening);

    Slice rest = bytes;
    take_while(&rest, true);
    const char *line_end = rest.size ? memchr(rest.data, '\n', rest.size) : NULL;
    if (line_end)
        return is_request_line((Slice){rest.data, line_end - rest.data}) ? read_http(bytes, opening)
                                                                         : OPENING_READ;
    if (bytes.size < OPENING_MAX_SIZE)
        return OPENING_UNSURE;
    return could_be_request(rest) ? OPENING_BAD : OPENING_READ;
}

Opening opening_read(Slice bytes)
{
    Opening opening = {0};
    opening.state = read_any((Slice){bytes.data, MIN(bytes.size, OPENING_MAX_SIZE)}, &opening);
    return opening;
}
