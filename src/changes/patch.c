#include "changes/patch.h"

#include <zlib.h>

#include "base/text.h"
#include "changes/compare.h"

enum {
    MAX_TEXT_SIZE = 16 * MIB, /* a larger file counts as binary */
    BATCH_SIZE = MIB / 2,     /* a batch of patches ends once it holds this much */
    BYTES_PER_LINE = 52,      /* of a binary patch */
};

typedef struct {
    const char *path;
    unsigned mode; /* git's; 0 if this side has no file */
    Buf content;
    bool unread;
} Side;

static void side_free(Side *side)
{
    buf_free(&side->content);
}

static Side side_of(const char *path, const Facts *facts)
{
    return (Side){path, is_blob(facts) ? git_mode(facts->mode) : 0};
}

/* The length of a character that may stand in a name as it is, or 0. */
static size_t plain_length(const char *text)
{
    unsigned char byte = (unsigned char)*text;
    if (byte < ' ' || byte == '"' || byte == '\\' || byte == 0x7f ||
        (byte == 0xc2 && (unsigned char)text[1] < 0xa0))
        return 0;
    return utf8_length(text, strnlen(text, 4));
}

/* In C's quotes where it needs them. With a space too, so that no header can be read two ways. */
static void add_name(Buf *out, const char *prefix, const char *path)
{
    const char *odd = path;
    while (*odd != ' ' && plain_length(odd))
        odd += plain_length(odd);
    if (!*odd) {
        buf_printf(out, "%s%s", prefix, path);
        return;
    }
    buf_printf(out, "\"%s", prefix);
    for (size_t length; *path; path += MAX(length, 1)) {
        length = plain_length(path);
        if (length)
            buf_add(out, path, length);
        else if (strchr("\"\\\n\t", *path))
            buf_printf(out, "\\%c", *path == '\n' ? 'n' : *path == '\t' ? 't' : *path);
        else
            buf_printf(out, "\\%03o", (unsigned char)*path);
    }
    buf_putc(out, '"');
}

/* "<lead>a/old<between>b/new<end>", with /dev/null for a side that has no file. */
static void add_names(Buf *out, const char *lead, const Side *old, const char *between,
                      const Side *new, const char *end)
{
    buf_puts(out, lead);
    add_name(out, old->mode ? "a/" : "", old->mode ? old->path : "/dev/null");
    buf_puts(out, between);
    add_name(out, new->mode ? "b/" : "", new->mode ? new->path : "/dev/null");
    buf_puts(out, end);
}

static void add_header(Buf *out, const Side *old, const Side *new)
{
    buf_puts(out, "diff --git ");
    add_name(out, "a/", old->path);
    buf_putc(out, ' ');
    add_name(out, "b/", new->path);
    buf_putc(out, '\n');
    if (!old->mode)
        buf_printf(out, "new file mode %06o\n", new->mode);
    else if (!new->mode)
        buf_printf(out, "deleted file mode %06o\n", old->mode);
    else if (old->mode != new->mode)
        buf_printf(out, "old mode %06o\nnew mode %06o\n", old->mode, new->mode);
    if (same(old->path, new->path))
        return;
    buf_puts(out, "similarity index 100%\nrename from ");
    add_name(out, "", old->path);
    buf_puts(out, "\nrename to ");
    add_name(out, "", new->path);
    buf_putc(out, '\n');
}

static void add_index(Buf *out, const Side *old, const Side *new)
{
    static const ObjectId none = {"0000000000000000000000000000000000000000"};
    ObjectId before = old->mode ? object_id("blob", &old->content, ID_SHA1) : none;
    ObjectId after = new->mode ? object_id("blob", &new->content, ID_SHA1) : none;
    buf_printf(out, "index %s..%s", before.text, after.text);
    if (old->mode == new->mode)
        buf_printf(out, " %06o", old->mode);
    buf_putc(out, '\n');
}

/* The one hunk that adds ('+') or deletes ('-') all of a text, which is not empty. */
static void add_whole_text(Buf *out, const Buf *text, char sign)
{
    const char *end = text->data + text->size;
    size_t lines = 0;
    for (const char *line = text->data; line < end; line = line_end(line, end))
        lines++;
    buf_puts(out, sign == '+' ? "@@ -0,0 +1" : "@@ -1");
    if (lines > 1)
        buf_printf(out, ",%zu", lines);
    buf_puts(out, sign == '+' ? " @@\n" : " +0,0 @@\n");

    for (const char *line = text->data, *next; line < end; line = next) {
        next = line_end(line, end);
        buf_putc(out, sign);
        buf_add(out, line, (size_t)(next - line));
    }
    if (end[-1] != '\n')
        buf_puts(out, "\n" NO_LINE_FEED);
}

static void add_base85_line(Buf *out, const unsigned char *data, size_t size)
{
    static const char digits[] = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
                                 "!#$%&()*+-;<=>?@^_`{|}~";
    buf_putc(out, (char)(size <= 26 ? 'A' + size - 1 : 'a' + size - 27));
    for (size_t at = 0; at < size; at += 4) {
        uint32_t word = 0;
        for (size_t i = at; i < at + 4; i++)
            word = word << 8 | (i < size ? data[i] : 0);
        char group[5];
        for (size_t i = sizeof group; i-- > 0; word /= 85)
            group[i] = digits[word % 85];
        buf_add(out, group, sizeof group);
    }
    buf_putc(out, '\n');
}

/* One half of a "GIT binary patch": the whole content, deflated, in base 85. */
static int add_literal(Buf *out, const Buf *content, Error *err)
{
    uLongf size = compressBound(content->size);
    AUTO_FREE unsigned char *packed = malloc(size);
    if (!packed || compress2(packed, &size, (const Bytef *)buf_text(content), content->size,
                             Z_BEST_SPEED) != Z_OK)
        return fail_memory(err);
    buf_printf(out, "literal %zu\n", content->size);
    for (size_t at = 0; at < size; at += BYTES_PER_LINE)
        add_base85_line(out, packed + at, MIN(size - at, BYTES_PER_LINE));
    buf_putc(out, '\n');
    return 0;
}

static bool is_binary(const Buf *content)
{
    return content->size > MAX_TEXT_SIZE || memchr(buf_text(content), '\0', content->size);
}

static int add_binary(Patch *patch, unsigned flags, const Side *old, const Side *new, Error *err)
{
    patch->tally.binary = true;
    if (flags & PATCH_NO_BINARY) {
        add_names(&patch->text, "Binary files ", old, " and ", new, " differ\n");
        return 0;
    }
    buf_puts(&patch->text, "GIT binary patch\n");
    if (add_literal(&patch->text, &new->content, err) < 0)
        return -1;
    return add_literal(&patch->text, &old->content, err);
}

static void count_lines(Patch *patch, size_t start)
{
    const char *end = buf_text(&patch->text) + patch->text.size;
    for (const char *line = buf_text(&patch->text) + start; line < end;
         line = line_end(line, end)) {
        patch->tally.insertions += *line == '+';
        patch->tally.deletions += *line == '-';
    }
}

/* If both sides have text, it is moved into the Patch, and finish_batch adds the hunks. */
static void add_text(Patch *patch, Side *old, Side *new)
{
    add_names(&patch->text, "--- ", old, "\n+++ ", new, "\n");
    if (old->content.size > 0 && new->content.size > 0) {
        patch->before = old->content;
        patch->after = new->content;
        old->content = new->content = (Buf){0};
        return;
    }
    size_t start = patch->text.size;
    bool adds = new->content.size > 0;
    add_whole_text(&patch->text, adds ? &new->content : &old->content, adds ? '+' : '-');
    count_lines(patch, start);
}

static int add_section(Patch *patch, unsigned flags, Side *old, Side *new, Error *err)
{
    if (old->unread || new->unread) {
        patch->tally.unread = true;
        add_header(&patch->text, old, new);
        add_names(&patch->text, "Binary files ", old, " and ", new, " differ\n");
        return 0;
    }
    size_t size = old->content.size;
    bool equal = new->content.size ==
                 size &&memcmp(buf_text(&old->content), buf_text(&new->content), size) == 0;
    if (equal && same(old->path, new->path) && old->mode == new->mode)
        return 0;
    add_header(&patch->text, old, new);
    if (equal && old->mode && new->mode)
        return 0;
    add_index(&patch->text, old, new);
    if (equal)
        return 0;
    if (is_binary(&old->content) || is_binary(&new->content))
        return add_binary(patch, flags, old, new, err);
    add_text(patch, old, new);
    return 0;
}

/* Takes `fd`. What a running sandbox has just removed or replaced counts as unread. */
static int load(Side *side, int fd, const Facts *facts, Error *err)
{
    AUTO_CLOSE int file = fd;
    if (file >= 0 && content_read(file, facts->mode, &side->content, ITEM_MAX_SIZE) == 0)
        return 0;
    side->unread = errno == EFBIG || errno == EACCES || errno == EINVAL || is_missing(errno);
    return side->unread ? 0 : fail_errno(err, "read %s", side->path);
}

/* Root can read more than its sandbox, and a file in conflict is one that the sandbox never saw. */
static bool sandbox_could_read(const Changes *changes, const Change *change)
{
    Facts top;
    return !change->conflict && facts_at(changes->host, "", &top) == 0 &&
           (change->before.uid == top.uid || change->before.mode & S_IROTH);
}

static int load_sides(const Item *item, unsigned flags, Side *old, Side *new, Error *err)
{
    const Changes *changes = item->part;
    const Change *change = item->change;
    if (item->from)
        return 0;
    old->unread =
        old->mode && (change->before.size > ITEM_MAX_SIZE ||
                      (flags & PATCH_FOR_SANDBOX && !sandbox_could_read(changes, change)));
    new->unread = new->mode && change->after.size > ITEM_MAX_SIZE;
    if (old->mode && !old->unread &&
        load(old, change_open_before(changes, change), &change->before, err) < 0)
        return -1;
    if (new->mode && !new->unread)
        return load(new, change_open_after(changes, change), &change->after, err);
    return 0;
}

static int start_patch(Patch *patch, const Item *item, unsigned flags, Error *err)
{
    const Change *origin = item_origin(item);
    CLEANUP(side_free) Side old = side_of(origin->shown, &origin->before);
    CLEANUP(side_free) Side new = side_of(item->change->shown, &item->change->after);
    if (load_sides(item, flags, &old, &new, err) < 0)
        return -1;

    if (!old.mode || !new.mode || same_type(old.mode, new.mode))
        return add_section(patch, flags, &old, &new, err);
    Side none = {old.path};
    return add_section(patch, flags, &old, &none, err)
               ?: add_section(patch, flags, &none, &new, err);
}

static int start_batch(Patcher *patcher, Error *err)
{
    const Item *end = patcher->items->items + patcher->items->count;
    size_t size = 0;
    for (const Item *item = patcher->first;
         item < end && patcher->made.count < MAX_COMPARISONS && size < BATCH_SIZE; item++) {
        if (!vec_push(&patcher->made, (Patch){0}))
            return fail_memory(err);
        Patch *patch = &patcher->made.items[patcher->made.count - 1];
        bool is_skipped = patcher->skips && patcher->skips(item->change);
        if (!is_skipped && start_patch(patch, item, patcher->flags, err) < 0)
            return -1;
        size += patch->text.size + patch->before.size + patch->after.size;
    }
    return 0;
}

static int finish_batch(Patcher *patcher, Error *err)
{
    Comparison pairs[MAX_COMPARISONS];
    size_t hunks_start[MAX_COMPARISONS];
    size_t count = 0;
    for (size_t i = 0; i < patcher->made.count; i++) {
        Patch *patch = &patcher->made.items[i];
        hunks_start[i] = patch->text.size;
        if (patch->before.size > 0)
            pairs[count++] = (Comparison){&patch->before, &patch->after, &patch->text};
    }
    if (count > 0 && compare_texts(pairs, count, err) < 0)
        return -1;
    for (size_t i = 0; i < patcher->made.count; i++) {
        Patch *patch = &patcher->made.items[i];
        if (patch->text.failed)
            return fail_memory(err);
        count_lines(patch, hunks_start[i]);
    }
    return 0;
}

const Patch *patcher_get(Patcher *patcher, const Item *item, Error *err)
{
    if (!patcher->first || (size_t)(item - patcher->first) >= patcher->made.count) {
        patcher_free(patcher);
        patcher->first = item;
        if (start_batch(patcher, err) < 0 || finish_batch(patcher, err) < 0)
            return NULL;
    }
    return &patcher->made.items[item - patcher->first];
}

void patcher_free(Patcher *patcher)
{
    vec_each (patch, &patcher->made) {
        buf_free(&patch->text);
        buf_free(&patch->before);
        buf_free(&patch->after);
    }
    vec_free(&patcher->made);
}
