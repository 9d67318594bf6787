/* The format is that of gitformat-index(5), versions 2 to 4. */
#include "policy/git/index.h"

#include <limits.h>

#include "base/hash.h"

enum {
    HEADER_SIZE = 12,
    MODE_AT = 24,
    HASH_AT = 40,
    SHA1_SIZE = 20,
    SHA256_SIZE = 32,
    TYPE_BITS = 0170000,
    TYPE_GITLINK = 0160000,
    HAS_MORE_FLAGS = 0x4000,
    LENGTH_BITS = 0xfff,
};

typedef struct {
    const unsigned char *at;
    size_t left;
    size_t hash_size;
    uint32_t version;
    char name[PATH_MAX]; /* of the latest entry */
    size_t length;
    uint64_t hash; /* of the entries so far; it stays 0 for those who do not want it */
} Reader;

/* A forged collision only makes apply skip the forger's own change to the index. */
static void mix(Reader *reader, const void *data, size_t size)
{
    if (reader->hash)
        reader->hash = hash_add(reader->hash, data, size);
}

/* The next `size` bytes, or NULL. */
static const unsigned char *take(Reader *reader, size_t size)
{
    if (size > reader->left)
        return NULL;
    reader->left -= size;
    reader->at += size;
    return reader->at - size;
}

static uint32_t number_at(const unsigned char *bytes, size_t size)
{
    uint32_t number = 0;
    for (size_t i = 0; i < size; i++)
        number = number << 8 | bytes[i];
    return number;
}

/* Version 4 starts a name by saying how much to cut from the end of the one before. */
static bool cut_name(Reader *reader)
{
    const unsigned char *byte;
    for (size_t cut = 0; cut <= reader->length && (byte = take(reader, 1)); cut++) {
        cut = cut << 7 | (*byte & 0x7f);
        if (*byte & 0x80)
            continue;
        if (cut > reader->length)
            return false;
        reader->length -= cut;
        return true;
    }
    return false;
}

static bool read_entry(Reader *reader, uint32_t *mode)
{
    const unsigned char *start = take(reader, HASH_AT + reader->hash_size + 2);
    if (!start)
        return false;
    *mode = number_at(start + MODE_AT, 4);
    uint32_t flags = number_at(reader->at - 2, 2);
    if (reader->version < 4)
        reader->length = 0;
    if (flags & HAS_MORE_FLAGS && !take(reader, 2))
        return false;
    mix(reader, start + MODE_AT, 4);
    mix(reader, start + HASH_AT, (size_t)(reader->at - start) - HASH_AT);
    if (reader->version == 4 && !cut_name(reader))
        return false;

    size_t added = strnlen((const char *)reader->at, reader->left);
    const unsigned char *text = take(reader, added + 1);
    if (!text || reader->length + added >= sizeof reader->name)
        return false;
    memcpy(reader->name + reader->length, text, added + 1);
    reader->length += added;
    mix(reader, reader->name, reader->length + 1);
    /* Git goes by the stated length, and must not see other entries than we do. */
    if ((flags & LENGTH_BITS) != MIN(reader->length, LENGTH_BITS))
        return false;
    return reader->version == 4 || take(reader, (8 - (size_t)(reader->at - start) % 8) % 8);
}

/* "link" means that most entries are in another file. */
static bool ends_plainly(Reader *reader)
{
    while (reader->left > reader->hash_size) {
        const unsigned char *head = take(reader, 8);
        if (!head || memcmp(head, "link", 4) == 0 || !take(reader, number_at(head + 4, 4)))
            return false;
    }
    return reader->left == reader->hash_size;
}

/* Reads the header. Returns the number of entries, or -1. */
static int64_t begin(Reader *reader, const Buf *index, size_t hash_size)
{
    *reader = (Reader){(const unsigned char *)buf_text(index), index->size, hash_size};
    const unsigned char *header = take(reader, HEADER_SIZE);
    if (!header || memcmp(header, "DIRC", 4) != 0)
        return -1;
    reader->version = number_at(header + 4, 4);
    return reader->version < 2 || reader->version > 4 ? -1 : (int64_t)number_at(header + 8, 4);
}

static bool list(Arena *arena, const Buf *index, size_t hash_size, size_t limit, Strings *found)
{
    Reader reader;
    int64_t count = begin(&reader, index, hash_size);
    for (uint32_t mode = 0; count > 0; count--) {
        if (!read_entry(&reader, &mode))
            return false;
        if ((mode & TYPE_BITS) == TYPE_GITLINK &&
            (found->count >= limit || !vec_push(found, arena_copy(arena, reader.name))))
            return false;
    }
    return count == 0 && ends_plainly(&reader) && !arena->failed;
}

/* The file does not say which hash it uses. */
bool index_list_gitlinks(Arena *arena, const Buf *index, size_t limit, Strings *found)
{
    size_t before = found->count;
    if (list(arena, index, SHA1_SIZE, limit, found))
        return true;
    found->count = before;
    if (list(arena, index, SHA256_SIZE, limit, found))
        return true;
    found->count = before;
    return false;
}

static uint64_t hash_entries(const Buf *index, size_t hash_size)
{
    Reader reader;
    int64_t count = begin(&reader, index, hash_size);
    reader.hash = hash_add(0, "", 0);
    for (uint32_t mode = 0; count > 0 && read_entry(&reader, &mode);)
        count--;
    return count == 0 && ends_plainly(&reader) ? reader.hash : 0;
}

uint64_t index_hash(const Buf *index)
{
    return hash_entries(index, SHA1_SIZE) ?: hash_entries(index, SHA256_SIZE);
}
