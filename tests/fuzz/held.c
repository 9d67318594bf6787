/* What is read to hold paths and to keep git's history. A sandbox may have written any of it. */
#include "fuzz.h"

#include "../support/config_merge.h"
#include "monitor/history/parts.h"
#include "policy/held.h"

#define HEX_DIGITS "0123456789abcdefABCDEF"

/* The base, the sandbox's text and the host's, which is the base if it is left out. */
TARGET(config_merge)
{
    AUTO_ARENA Arena arena = {0};
    Buf rest = *input;
    AUTO_BUF Buf base = input_part(&rest);
    AUTO_BUF Buf theirs = input_part(&rest);
    AUTO_BUF Buf host = input_part(&rest);
    ConfigMerge merge = {buf_text(&base), buf_text(&theirs), buf_text(host.size ? &host : &base),
                         (MergeTrust)(input->size % 3), input->size % 2 ? NULL : ".."};
    const char *fault = config_merge_fault(&arena, &merge);
    if (fault)
        give_up(__FILE__, __LINE__, fault);
}

TARGET(held_commands)
{
    AUTO_ARENA Arena arena = {0};
    AUTO_VEC Strings words = {0};
    AUTO_VEC Strings after_comment = {0};
    held_find_commands(&arena, input->data, &words);
    held_find_commands(&arena, arena_printf(&arena, "// \"command\": \"x\n%s", input->data),
                       &after_comment);
    INSIST(words.count == after_comment.count);
    size_t total = 0;
    for (size_t i = 0; i < words.count; i++) {
        const char *word = words.items[i];
        INSIST(*word && *word != '$');
        INSIST(same(word, after_comment.items[i]));
        total += strlen(word);
    }
    /* An argument counts whole and in parts. */
    INSIST(total <= 2 * input->size);
}

static bool is_id(const ObjectId *id)
{
    size_t length = strlen(id->text);
    return (length == 40 || length == ID_MAX) && strspn(id->text, HEX_DIGITS) == length;
}

TARGET(object_id)
{
    /* Without the NUL, since callers pass parts of lines. */
    AUTO_FREE char *text = malloc(MAX(input->size, 1));
    memcpy(text, input->data, input->size);
    ObjectId id = {"untouched"};
    size_t digits = strspn(input->data, HEX_DIGITS);
    bool parses = id_parse(text, input->size, &id);
    INSIST(parses == (digits == 40 || digits == ID_MAX));
    INSIST(parses ? strlen(id.text) == digits && starts_with(input->data, id.text)
                  : same(id.text, "untouched"));
}

static void write_refs(Buf *out, const Refs *refs)
{
    vec_each (ref, refs) {
        INSIST(is_id(&ref->id) && !strchr(ref->name, '\n'));
        buf_printf(out, "%s %s\n", ref->id.text, ref->name);
    }
}

TARGET(packed_refs)
{
    AUTO_ARENA Arena arena = {0};
    AUTO_VEC Refs first = {0};
    AUTO_VEC Refs second = {0};
    AUTO_BUF Buf once = {0};
    AUTO_BUF Buf twice = {0};
    refs_parse_packed(&arena, input, &first);
    write_refs(&once, &first);
    refs_parse_packed(&arena, &once, &second);
    write_refs(&twice, &second);
    INSIST(buf_equal(&once, &twice) && once.size <= input->size + 1);
}

static void check_pack_ids(const Buf *index, size_t id_size)
{
    enum {
        PREFIX = 8
    };
    AUTO_BUF Buf ids = {0};
    bool is_sound = pack_index_list(index, id_size, &ids);
    INSIST(is_sound || ids.size == 0);
    INSIST(ids.size % PREFIX == 0 && ids.size / PREFIX * id_size <= index->size);
    for (size_t at = 0; at < ids.size; at += PREFIX)
        INSIST(memmem(index->data, index->size, ids.data + at, PREFIX));
}

/* The input as it is, and then with the first 255 counts of each version filled in. */
TARGET(pack_ids)
{
    static const char counts[255 * 4];
    for (size_t version = 0; version <= 2; version++) {
        AUTO_BUF Buf index = {0};
        buf_add(&index, "\377tOc\0\0\0\2", version == 2 ? 8 : 0);
        buf_add(&index, counts, version ? sizeof counts : 0);
        buf_add(&index, input->data, input->size);
        /* With no room to spare, so that a read past the end is seen. */
        AUTO_FREE char *exact = malloc(MAX(index.size, 1));
        memcpy(exact, buf_text(&index), index.size);
        check_pack_ids(&(Buf){exact, index.size}, 20);
        check_pack_ids(&(Buf){exact, index.size}, 32);
    }
}

/* A name, and then a tree. */
TARGET(git_tree)
{
    Buf tree = *input;
    AUTO_BUF Buf name = input_part(&tree);
    for (size_t digits = 40; digits <= ID_MAX; digits += ID_MAX - 40) {
        TreeEntry entry = tree_find(&tree, buf_text(&name), name.size, digits);
        if (!*entry.id.text) {
            INSIST(entry.mode == 0);
            continue;
        }
        INSIST(is_id(&entry.id) && strlen(entry.id.text) == digits);
        AUTO_BUF Buf written = {0};
        buf_printf(&written, "%o ", entry.mode);
        size_t mode_size = written.size - 1;
        buf_add(&written, buf_text(&name), name.size + 1);
        for (const char *at = entry.id.text; *at; at += 2)
            buf_putc(&written, (char)strtoul((char[]){at[0], at[1], '\0'}, NULL, 16));
        INSIST(memmem(tree.data, tree.size, written.data + mode_size, written.size - mode_size));
        TreeEntry again = tree_find(&written, buf_text(&name), name.size, digits);
        INSIST(again.mode == entry.mode && same(again.id.text, entry.id.text));
    }
}
