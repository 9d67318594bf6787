#include "net/relay/opening.h"

#include "base/buf.h"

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
    Head head;
    HeadState state = head_parse(bytes, &head);
    if (state != HEAD_WHOLE)
        return state == HEAD_PARTIAL ? OPENING_PARTIAL : OPENING_BAD;

    Slice host = {0};
    Slice scheme, authority, path;
    bool good = !head.more_words && head_find(&head, "Host", &host) <= 1;
    /* A host in the first line counts for more than the field. */
    if (slice_is(head.words[0], "CONNECT"))
        good = good && add_host(opening, head.words[1], true);
    else if (head_split_url(&head, &scheme, &authority, &path))
        good = good && add_host(opening, authority, false);
    if (host.size > 0)
        good = good && add_host(opening, host, false);
    return good ? OPENING_READ : OPENING_BAD;
}

static bool is_request_line(Slice line)
{
    size_t count = 0;
    Slice last = {0};
    for (Slice word; (word = slice_take_word(&line)).size > 0; count++)
        last = word;
    return count >= 3 && slice_starts_with(last, "HTTP/");
}

/* For a first line that is too long to wait for. */
static bool could_be_request(Slice start)
{
    Slice method = slice_take_word(&start);
    Slice target = slice_take_word(&start);
    return method.size == 0 || slice_starts_with(target, "/") ||
           slice_starts_with(target, "http") ||
           (target.size == 0 && method.size < OPENING_MAX_SIZE / 2);
}

static OpeningState read_any(Slice bytes, Opening *opening)
{
    /* Some servers skip an alert that comes before the hello. */
    if (bytes.size >= 2 && bytes.data[1] == TLS_MAJOR_VERSION &&
        (bytes.data[0] == TLS_HANDSHAKE || bytes.data[0] == TLS_ALERT))
        return read_tls(bytes, opening);

    Slice rest = slice_skip_space(bytes);
    Slice line;
    if (slice_take_line(&rest, &line))
        return is_request_line(line) ? read_http(bytes, opening) : OPENING_READ;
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
