/* The streams that E2B's clients send, and the entries that come back from inside a sandbox. */
#include "fuzz.h"

#include "http/e2b/call.h"
#include "http/e2b/connect.h"

enum {
    LIMIT = 4096
};

/* Reads the messages as they would arrive in pieces of that size. Returns what is left, or -1. */
static ssize_t read_in_pieces(const Buf *input, size_t step, json_t *messages)
{
    size_t offset = 0;
    for (size_t size = 0; size < input->size;) {
        size = MIN(size + step, input->size);
        Error err;
        json_t *message;
        int found;
        while ((found = connect_next(input->data, size, &offset, LIMIT, &message, &err)) > 0) {
            INSIST(offset <= size && json_is_object(message));
            json_array_append_new(messages, message);
        }
        if (found < 0) {
            check_error(&err);
            return -1;
        }
        INSIST(size - offset < CONNECT_HEAD_SIZE + LIMIT);
    }
    return (ssize_t)(input->size - offset);
}

/* The way a stream is cut changes nothing, and what we frame reads back as it was. */
TARGET(connect)
{
    AUTO_JSON json_t *at_once = json_array();
    AUTO_JSON json_t *bytewise = json_array();
    INSIST(read_in_pieces(input, input->size, at_once) == read_in_pieces(input, 1, bytewise));
    INSIST(json_equal(at_once, bytewise));

    for (size_t i = 0; i < json_array_size(at_once); i++) {
        Error err;
        AUTO_BUF Buf framed = {0};
        AUTO_JSON json_t *again = NULL;
        size_t offset = 0;
        connect_add(&framed, 0, json_incref(json_array_get(at_once, i)));
        INSIST(connect_next(framed.data, framed.size, &offset, UINT32_MAX, &again, &err) == 1);
        INSIST(offset == framed.size && json_equal(again, json_array_get(at_once, i)));
    }
}

TARGET(e2b_entry)
{
    Unpacker in = unpack_start(input);
    AUTO_JSON json_t *entry = e2b_unpack_entry(&in, "/folder");
    if (!entry)
        return;
    check_sendable(entry);
    INSIST(strlen(json_get_text(entry, "modifiedTime")) == strlen("2030-01-31T12:00:00.000Z"));
}
