#include "base/json_writer.h"

#include <pthread.h>

#include "base/text.h"

enum {
    PIECE_SIZE = 24 * KIB, /* a multiple of 3, so that pieces of base64 need no padding */
    FLUSH_SIZE = 64 * KIB,
};

/* How a byte that is not part of a longer character is written. One store copies all of it. */
typedef struct {
    char text[7];
    uint8_t size;
} Spelling;

static Spelling spellings[256];
static bool has_spellings;

/* jansson decides each spelling, so both ways of writing a string agree. */
static void learn_spellings(void)
{
    AUTO_BUF Buf quoted = {0};
    for (size_t byte = 0; byte < COUNT(spellings); byte++) {
        AUTO_JSON json_t *text = json_text_sized(&(char){(char)byte}, 1);
        buf_resize(&quoted, 0);
        json_add(&quoted, text, false);
        if (quoted.failed)
            return;
        spellings[byte].size = (uint8_t)(quoted.size - 2);
        memcpy(spellings[byte].text, quoted.data + 1, quoted.size - 2);
    }
    has_spellings = true;
}

/* The C1 controls are escaped, as json_add does for the sake of terminals. */
static char *put_character(char *to, const unsigned char *from, size_t length)
{
    static const char hex[] = "0123456789abcdef";
    if (from[0] == 0xc2 && from[1] < 0xa0) {
        const char escape[] = {'\\', 'u', '0', '0', hex[from[1] >> 4], hex[from[1] & 0xf]};
        memcpy(to, escape, sizeof escape);
        return to + sizeof escape;
    }
    for (size_t i = 0; i < length; i++)
        *to++ = (char)from[i];
    return to;
}

/*
 * Adds about PIECE_SIZE bytes and returns their count. On binary data the time goes into branches
 * that the processor mispredicts, so the only one is for the start of a multi-byte character.
 */
static size_t add_piece(Buf *out, const char *data, size_t size, bool *is_valid)
{
    const unsigned char *bytes = (const unsigned char *)data;
    size_t stop = MIN(size, PIECE_SIZE);
    char *to = buf_room(out, stop * sizeof(Spelling));
    if (!to)
        return size;
    unsigned single_bytes = 0;
    size_t at = 0;
    while (at < stop) {
        unsigned byte = bytes[at];
        unsigned pair = byte << 8 | bytes[MIN(at + 1, size - 1)];
        size_t length = (pair & 0xc0c0) == 0xc080 ? utf8_length(data + at, size - at) : 0;
        if (length) {
            to = put_character(to, bytes + at, length);
            at += length;
            continue;
        }
        memcpy(to, &spellings[byte], sizeof(Spelling));
        to += spellings[byte].size;
        single_bytes |= byte;
        at++;
    }
    buf_resize(out, (size_t)(to - out->data));
    *is_valid &= single_bytes < 0x80;
    return at;
}

static void flush_if_large(JsonWriter *writer)
{
    Buf *text = &writer->text;
    if (writer->flush && !text->failed && text->size >= FLUSH_SIZE)
        text->failed = !writer->flush(writer->context, text);
}

static bool add_string(JsonWriter *writer, const char *data, size_t size)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, learn_spellings);
    writer->text.failed |= !has_spellings;
    bool is_valid = true;
    buf_putc(&writer->text, '"');
    for (size_t at = 0; at < size; flush_if_large(writer))
        at += add_piece(&writer->text, data + at, size - at, &is_valid);
    buf_putc(&writer->text, '"');
    return is_valid;
}

static void begin_member(JsonWriter *writer, const char *key)
{
    buf_puts(&writer->text, writer->is_after_member ? ", " : "");
    add_string(writer, key, strlen(key));
    buf_puts(&writer->text, ": ");
    writer->is_after_member = true;
}

void json_write_open(JsonWriter *writer, const char *key, json_t *members)
{
    if (key)
        begin_member(writer, key);
    json_add(&writer->text, members, false);
    if (!writer->text.failed)
        buf_resize(&writer->text, writer->text.size - strlen("}"));
    writer->is_after_member = json_object_size(members) > 0;
    json_decref(members);
}

void json_write_close(JsonWriter *writer)
{
    buf_putc(&writer->text, '}');
    writer->is_after_member = true;
}

bool json_write_text(JsonWriter *writer, const char *key, const char *data, size_t size)
{
    begin_member(writer, key);
    return add_string(writer, data, size);
}

void json_write_base64(JsonWriter *writer, const char *key, const char *data, size_t size)
{
    begin_member(writer, key);
    buf_putc(&writer->text, '"');
    for (size_t at = 0; at < size && !writer->text.failed; at += PIECE_SIZE) {
        base64_add(&writer->text, data + at, MIN(size - at, PIECE_SIZE));
        flush_if_large(writer);
    }
    buf_putc(&writer->text, '"');
}
