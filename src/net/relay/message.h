/*
 * An HTTP/1 message, read piece by piece with llhttp. The head is kept, and the body is handed on
 * without its framing. Whatever two readers could take in different ways is MESSAGE_BAD.
 */
#pragma once

#include <llhttp.h>

#include "policy/network/request_rule.h"

enum {
    HEAD_MAX_SIZE = 32 * 1024,
    REPLY_HEAD_MAX_SIZE = 128 * 1024,
};

typedef struct {
    const char *data;
    size_t size;
} Slice;

static inline Slice slice_of(const Buf *buf)
{
    return (Slice){buf_text(buf), buf->size};
}

static inline Slice slice_take(Slice *rest, size_t size)
{
    Slice front = {rest->data, size};
    *rest = (Slice){rest->data + size, rest->size - size};
    return front;
}

typedef enum {
    MESSAGE_PARTIAL, /* all of the input is used */
    MESSAGE_HEAD,    /* the head has just ended */
    MESSAGE_END,     /* the body has just ended */
    MESSAGE_BAD,
} MessageState;

/* Start it as {0}, and with message_begin. It must not move after that. */
typedef struct {
    llhttp_t parser;
    enum {
        IN_METHOD,
        IN_TARGET,
        IN_FIELDS,
        IN_BODY,
    } place;
    char method[METHOD_MAX_LENGTH + 1]; /* in upper case */
    Buf line;                           /* a request's target, or a reply's reason */
    Buf fields;                         /* each name and each value ends with a NUL */
    size_t size;                        /* of the head, as it came */
    char last;                          /* the head's latest byte */
    const char *problem;
    void (*on_body)(void *context, Slice piece);
    void *context;
} Message;

/* Readies it for the next message. `type` is HTTP_REQUEST or HTTP_RESPONSE. */
void message_begin(Message *message, llhttp_type_t type);
/* Takes from the input what belongs to the head, or after that, to the body. */
MessageState message_take(Message *message, Slice *input);
/* Both in one, for a head that is read from its start each time. */
MessageState message_read_head(Message *message, llhttp_type_t type, Slice input);
void message_free(Message *message);

#define AUTO_MESSAGE CLEANUP(message_free)

/* The rest is for a message whose head has ended. */

typedef struct {
    const char *name;
    const char *value;
} Field;

/* Start `field` as {0}. */
bool message_next_field(const Message *message, Field *field);
/* Returns how many fields have this name. Gives the last one's value, unless `value` is NULL. */
size_t message_find(const Message *message, const char *name, const char **value);
/* Ignores case, and takes "_" and "." for "-". The list ends with NULL. */
bool field_is_one_of(Field field, const char *const *names);

static inline bool message_is_chunked(const Message *message)
{
    return message->parser.flags & F_CHUNKED;
}

static inline bool message_has_length(const Message *message)
{
    return message->parser.flags & F_CONTENT_LENGTH;
}

typedef struct {
    Slice scheme;     /* empty unless the target is a whole URL */
    Slice authority;  /* likewise */
    const char *path; /* with the query. After an authority, it may lack its "/" */
} Target;

Target message_target(const Message *request);
