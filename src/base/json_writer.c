#include "base/json_writer.h"

#include <pthread.h>

#include "base/text.h"

enum {
    PIECE_SIZE = 12 * KIB, /* a multiple of 3, so that pieces of base64 need no padding */
    FLUSH_SIZE = 64 * KIB,
};

/* What a byte is part of. C1 controls are escaped, as json_add does for the sake of terminals. */
enum {
    ALONE,
    IN_CHARACTER,
    IN_CONTROL,
    ROLE_COUNT,
};

/* How one byte is written. A single store copies all of it. */
typedef struct {
    char text[7];
    uint8_t size;
} Spelling;

static Spelling spellings[ROLE_COUNT][256];
static bool has_spellings;

/* jansson decides how a byte is escaped, so that both ways of writing a string agree. */
static void learn_spellings(void)
{
    static const char hex[] = "0123456789abcdef";
    AUTO_BUF Buf quoted = {0};
    for (size_t byte = 0; byte < COUNT(spellings[0]); byte++) {
        AUTO_JSON json_t *text = json_text_sized(&(char){(char)byte}, 1);
        buf_resize(&quoted, 0);
        json_add(&quoted, text, false);
        if (quoted.failed)
            return;
        spellings[ALONE][byte].size = (uint8_t)(quoted.size - 2);
        memcpy(spellings[ALONE][byte].text, quoted.data + 1, quoted.size - 2);
        spellings[IN_CHARACTER][byte] = (Spelling){{(char)byte}, 1};
        spellings[IN_CONTROL][byte] = (Spelling){{hex[byte >> 4], hex[byte & 0xf]}, 2};
    }
    spellings[IN_CONTROL][0xc2] = (Spelling){"\\u00", 4};
    has_spellings = true;
}

/*
 * On binary data, a decoder that branches spends its time on mispredictions. So the roles of 16
 * bytes are computed at once, with the compiler's vectors. A comparison gives 0xff where it holds.
 */
typedef uint8_t Bytes __attribute__((vector_size(16)));

static inline Bytes load(const uint8_t *at)
{
    Bytes bytes;
    memcpy(&bytes, at, sizeof bytes);
    return bytes;
}

static inline Bytes within(Bytes bytes, uint8_t lowest, uint8_t highest)
{
    return (Bytes)(bytes - lowest <= (uint8_t)(highest - lowest));
}

/* As utf8_length, but 0 for ASCII too. The ranges are those of Unicode's table 3-7. */
static inline Bytes lengths_at(const uint8_t *at)
{
    Bytes first = load(at);
    Bytes second = load(at + 1);
    Bytes has_two = within(second, 0x80, 0xbf);
    Bytes has_three = has_two & within(load(at + 2), 0x80, 0xbf);
    Bytes has_four = has_three & within(load(at + 3), 0x80, 0xbf);
    Bytes is_ruled_out =
        (Bytes)(((first == 0xe0) & (second < 0xa0)) | ((first == 0xed) & (second > 0x9f)) |
                ((first == 0xf0) & (second < 0x90)) | ((first == 0xf4) & (second > 0x8f)));
    return ~is_ruled_out & ((within(first, 0xc2, 0xdf) & has_two & 2) |
                            (within(first, 0xe0, 0xef) & has_three & 3) |
                            (within(first, 0xf0, 0xf4) & has_four & 4));
}

static inline Bytes controls_at(const uint8_t *at)
{
    return (Bytes)(load(at) == 0xc2) & within(load(at + 1), 0x80, 0x9f);
}

/* `bytes` has zeros on both sides. Returns whether all of them are UTF-8. */
static bool find_roles(const uint8_t *bytes, size_t size, uint8_t *roles)
{
    uint8_t padded[sizeof(Bytes) + PIECE_SIZE];
    uint8_t *lengths = padded + sizeof(Bytes);
    memset(padded, 0, sizeof(Bytes));
    for (size_t at = 0; at < size; at += sizeof(Bytes))
        memcpy(lengths + at, (Bytes[]){lengths_at(bytes + at)}, sizeof(Bytes));
    Bytes lone = {0};
    for (size_t at = 0; at < size; at += sizeof(Bytes)) {
        const uint8_t *length = lengths + at;
        Bytes is_inside = (Bytes)((load(length) > 0) | (load(length - 1) > 1) |
                                  (load(length - 2) > 2) | (load(length - 3) > 3));
        Bytes is_control = controls_at(bytes + at) | controls_at(bytes + at - 1);
        Bytes role = (is_inside & ~is_control & IN_CHARACTER) | (is_control & IN_CONTROL);
        memcpy(roles + at, &role, sizeof role);
        lone |= load(bytes + at) & ~is_inside & 0x80;
    }
    return memchr(&lone, 0x80, sizeof lone) == NULL;
}

/* Adds up to PIECE_SIZE bytes, without splitting a character, and returns their count. */
static size_t add_piece(Buf *out, const char *data, size_t size, bool *is_valid)
{
    size_t count = size <= PIECE_SIZE ? size : PIECE_SIZE - utf8_unfinished(data, PIECE_SIZE);
    char *to = buf_room(out, count * sizeof(Spelling));
    if (!to)
        return size;
    uint8_t padded[1 + PIECE_SIZE + 2 * sizeof(Bytes)];
    uint8_t *bytes = padded + 1;
    uint8_t roles[PIECE_SIZE];
    padded[0] = 0;
    memcpy(bytes, data, count);
    memset(bytes + count, 0, 2 * sizeof(Bytes));
    *is_valid &= find_roles(bytes, count, roles);
    for (size_t at = 0; at < count; at++) {
        const Spelling *spelling = &spellings[roles[at]][bytes[at]];
        memcpy(to, spelling, sizeof *spelling);
        to += spelling->size;
    }
    buf_resize(out, (size_t)(to - out->data));
    return count;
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

void json_write_bytes(JsonWriter *writer, const char *key, const char *exact_key, const char *data,
                      size_t size)
{
    if (!json_write_text(writer, key, data, size))
        json_write_base64(writer, exact_key, data, size);
}
