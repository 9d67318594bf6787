#include "net/relay/message.h"

#include <ctype.h>
#include <stdio.h>
#include <strings.h>

static int on_line(llhttp_t *parser, const char *data, size_t size)
{
    Message *message = parser->data;
    buf_add(&message->line, data, size);
    return 0;
}

/* Trailers come here too, and are dropped. */
static int on_field_part(llhttp_t *parser, const char *data, size_t size)
{
    Message *message = parser->data;
    if (message->place != IN_BODY)
        buf_add(&message->fields, data, size);
    return 0;
}

static int on_field_part_end(llhttp_t *parser)
{
    Buf *fields = &((Message *)parser->data)->fields;
    while (fields->size &&
           (fields->data[fields->size - 1] == ' ' || fields->data[fields->size - 1] == '\t'))
        buf_resize(fields, fields->size - 1);
    return on_field_part(parser, "", 1);
}

static int on_body(llhttp_t *parser, const char *data, size_t size)
{
    Message *message = parser->data;
    message->on_body(message->context, (Slice){data, size});
    return 0;
}

static int pause_parser(llhttp_t *parser UNUSED)
{
    return HPE_PAUSED;
}

static const llhttp_settings_t callbacks = {
    .on_url = on_line,
    .on_status = on_line,
    .on_header_field = on_field_part,
    .on_header_field_complete = on_field_part_end,
    .on_header_value = on_field_part,
    .on_header_value_complete = on_field_part_end,
    .on_headers_complete = pause_parser,
    .on_body = on_body,
    .on_message_complete = pause_parser,
};

void message_begin(Message *message, llhttp_type_t type)
{
    *message = (Message){.place = type == HTTP_REQUEST ? IN_METHOD : IN_FIELDS,
                         .line = message->line,
                         .fields = message->fields,
                         .on_body = message->on_body,
                         .context = message->context};
    buf_resize(&message->line, 0);
    buf_resize(&message->fields, 0);
    llhttp_init(&message->parser, type, &callbacks);
    message->parser.data = message;
}

void message_free(Message *message)
{
    buf_free(&message->line);
    buf_free(&message->fields);
}

static MessageState refuse(Message *message, const char *problem)
{
    message->problem = problem;
    return MESSAGE_BAD;
}

/* `paused` is what it means if llhttp stops at this place. */
static MessageState feed(Message *message, Slice *input, MessageState paused)
{
    llhttp_t *parser = &message->parser;
    llhttp_errno_t outcome = llhttp_execute(parser, input->data, input->size);
    if (outcome != HPE_OK && outcome != HPE_PAUSED)
        return refuse(message, llhttp_get_error_reason(parser));
    slice_take(input, outcome == HPE_OK ? input->size
                                        : (size_t)(llhttp_get_error_pos(parser) - input->data));
    llhttp_resume(parser);
    return outcome == HPE_OK ? MESSAGE_PARTIAL : paused;
}

static MessageState feed_text(Message *message, const char *text)
{
    return feed(message, &(Slice){text, strlen(text)}, MESSAGE_BAD);
}

/* llhttp knows a fixed list of methods, so it is given GET for all that are framed alike. */
static MessageState read_method(Message *message, Slice *input)
{
    char letter = (char)toupper((uint8_t)*slice_take(input, 1).data);
    size_t length = strlen(message->method);
    if (length == 0 && (letter == '\r' || letter == '\n'))
        return MESSAGE_PARTIAL;
    if (length > 0 && letter == ' ') {
        message->place = IN_TARGET;
        return feed_text(message, same(message->method, "CONNECT") ? "CONNECT " : "GET ");
    }
    bool is_good = (letter >= 'A' && letter <= 'Z') || letter == '-' || letter == '_';
    if (!is_good || length == METHOD_MAX_LENGTH)
        return refuse(message, "Invalid method");
    message->method[length] = letter;
    return MESSAGE_PARTIAL;
}

/* curl sends a query's UTF-8 as it was typed, and llhttp takes only ASCII there. */
static MessageState read_target(Message *message, Slice *input)
{
    size_t size = 0;
    while (size < input->size && input->data[size] > ' ' && !(input->data[size] & 0x80))
        size++;
    Slice ascii = slice_take(input, size);
    if (size > 0)
        return feed(message, &ascii, MESSAGE_BAD);
    if (!(*input->data & 0x80)) {
        message->place = IN_FIELDS;
        return MESSAGE_PARTIAL;
    }
    char escape[sizeof "%FF"];
    snprintf(escape, sizeof escape, "%%%02X", (uint8_t)*slice_take(input, 1).data);
    return feed_text(message, escape);
}

/* llhttp 8 lets a folded line, a lone CR and a NUL in a reason pass, but not a line without CR. */
static MessageState read_line(Message *message, Slice *input)
{
    const char *end = memchr(input->data, '\n', input->size);
    Slice line = slice_take(input, end ? (size_t)(end - input->data) : input->size);
    for (const char *at = line.data; at < input->data; message->last = *at++)
        if (!*at || message->last == '\r' || (message->last == '\n' && (*at == ' ' || *at == '\t')))
            return refuse(message, "Folded or broken line");
    MessageState state = feed(message, &line, MESSAGE_BAD);
    if (!end || state == MESSAGE_BAD)
        return state;
    Slice ending = message->last == '\r' ? (Slice){"\n", 1} : (Slice){"\r\n", 2};
    message->last = *slice_take(input, 1).data;
    return feed(message, &ending, MESSAGE_HEAD);
}

static MessageState check_head(Message *message)
{
    const llhttp_t *parser = &message->parser;
    const char *coding = "";
    size_t codings = message_find(message, "Transfer-Encoding", &coding);
    message->place = IN_BODY;
    if (message->line.failed || message->fields.failed)
        return refuse(message, "Out of memory");
    if (parser->http_major != 1)
        return refuse(message, "Not HTTP/1");
    if (codings > 0 && (codings > 1 || strcasecmp(coding, "chunked") != 0 ||
                        !message_is_chunked(message) || parser->http_minor == 0))
        return refuse(message, "Transfer-Encoding is not just chunked");
    /* llhttp would end it at its head, and a server would take the next request for the body. */
    if (same(message->method, "CONNECT") && (codings > 0 || parser->content_length > 0))
        return refuse(message, "CONNECT with a body");
    return MESSAGE_HEAD;
}

MessageState message_take(Message *message, Slice *input)
{
    if (message->place == IN_BODY)
        return feed(message, input, MESSAGE_END);

    size_t most = message->parser.type == HTTP_REQUEST ? HEAD_MAX_SIZE : REPLY_HEAD_MAX_SIZE;
    Slice rest = {input->data, MIN(input->size, most - message->size)};
    MessageState state = MESSAGE_PARTIAL;
    while (state == MESSAGE_PARTIAL && rest.size > 0)
        state = message->place == IN_METHOD   ? read_method(message, &rest)
                : message->place == IN_TARGET ? read_target(message, &rest)
                                              : read_line(message, &rest);
    message->size += slice_take(input, rest.data - input->data).size;
    if (state == MESSAGE_PARTIAL && message->size == most)
        return refuse(message, "The head is too long");
    return state == MESSAGE_HEAD ? check_head(message) : state;
}

MessageState message_read_head(Message *message, llhttp_type_t type, Slice input)
{
    message_begin(message, type);
    return message_take(message, &input);
}

bool message_next_field(const Message *message, Field *field)
{
    const char *start = buf_text(&message->fields);
    const char *end = start + message->fields.size;
    const char *name = field->value ? field->value + strlen(field->value) + 1 : start;
    if (name >= end || name + strlen(name) + 1 >= end)
        return false;
    *field = (Field){name, name + strlen(name) + 1};
    return true;
}

size_t message_find(const Message *message, const char *name, const char **value)
{
    size_t count = 0;
    for (Field field = {0}; message_next_field(message, &field);) {
        if (strcasecmp(field.name, name) != 0)
            continue;
        if (value)
            *value = field.value;
        count++;
    }
    return count;
}

/* CGI, and the frameworks that follow it, make one variable of X-A, X_A and X.A. */
static bool reads_as(const char *given, const char *name)
{
    for (; *name; given++, name++)
        if (tolower((uint8_t)*given) != tolower((uint8_t)*name) &&
            !(*name == '-' && (*given == '_' || *given == '.')))
            return false;
    return !*given;
}

bool field_is_one_of(Field field, const char *const *names)
{
    while (*names && !reads_as(field.name, *names))
        names++;
    return *names;
}

Target message_target(const Message *request)
{
    const char *text = buf_text(&request->line);
    size_t length = strcspn(text, ":/");
    if (!starts_with(text + length, "://"))
        return (Target){.path = text};
    const char *authority = text + length + strlen("://");
    size_t size = strcspn(authority, "/?#");
    return (Target){{text, length}, {authority, size}, authority + size};
}
