#include "tools/files/replace.h"

#define SPACES " \t\r\n"

enum {
    PLACES_NAMED = 5,
    PLACES_COMPARED = 32,
};

typedef struct {
    const Buf *text;
    Buf plain; /* what is searched: the text without the CR of each CRLF, unless `literal` */
    bool literal;

    /* One place, in each of the two. */
    size_t plain_at;
    size_t text_at;

    /* The ending of the line around that place, known up to `ending_known`. */
    bool crlf;
    size_t ending_known;
} Editor;

static bool is_crlf(const Buf *text, size_t at)
{
    return text->data[at] == '\r' && text->data[at + 1] == '\n';
}

static void make_plain(Editor *editor)
{
    const Buf *text = editor->text;
    char *plain = buf_room(&editor->plain, text->size);
    size_t size = 0;
    for (size_t at = 0; plain && at < text->size; at++)
        if (editor->literal || !is_crlf(text, at))
            plain[size++] = text->data[at];
    if (plain)
        buf_resize(&editor->plain, size);
}

static const char *find(const Buf *plain, const char *from, const char *wanted, size_t length)
{
    return memmem(from, (size_t)(buf_text(plain) + plain->size - from), wanted, length);
}

static size_t line_of(const Buf *plain, const char *place)
{
    size_t line = 1;
    for (const char *at = plain->data; at < place; at++)
        line += *at == '\n';
    return line;
}

/* Compares without white space. Returns what is left of `old`, and where `text` then stands. */
static const char *unmatched_rest(const char **text, const char *old)
{
    for (;; (*text)++, old++) {
        *text += strspn(*text, SPACES);
        old += strspn(old, SPACES);
        if (!*old || **text != *old)
            return old;
    }
}

typedef struct {
    const char *start; /* in the file; NULL if even the first line is nowhere */
    const char *end;   /* where the likeness ends */
    const char *rest;  /* of the old string */
} NearMiss;

/* The first line of `old` may be in many places. The best is the one that goes on alike. */
static NearMiss find_near_miss(const Buf *plain, const char *old)
{
    old += strspn(old, SPACES);
    size_t length = strcspn(old, "\r\n");
    while (length > 0 && strchr(" \t", old[length - 1]))
        length--;
    NearMiss best = {.rest = old};
    const char *start = length > 0 ? find(plain, buf_text(plain), old, length) : NULL;
    for (size_t i = 0; start && i < PLACES_COMPARED; i++) {
        const char *end = start;
        const char *rest = unmatched_rest(&end, old);
        if (rest > best.rest)
            best = (NearMiss){start, end, rest};
        start = find(plain, start + 1, old, length);
    }
    return best;
}

static int fail_no_match(const Buf *plain, const char *old, Error *err)
{
    fail(err, "no_match", "old_string is not in the file");
    NearMiss near = find_near_miss(plain, old);
    if (near.start && !*near.rest)
        return with_fix(err, "it is at line %zu with other white space; copy the text exactly",
                        line_of(plain, near.start));
    if (near.start)
        return with_fix(err,
                        "it starts at line %zu, but line %zu differs; read from there and copy the "
                        "text exactly",
                        line_of(plain, near.start), line_of(plain, near.end));
    return with_fix(err, "read the file and copy the text exactly, without the line numbers");
}

static int fail_not_unique(const Buf *plain, const char *first, const char *old, Error *err)
{
    AUTO_BUF Buf lines = {0};
    const char *match = first;
    for (size_t i = 0; match && i < PLACES_NAMED; i++) {
        buf_printf(&lines, "%s%zu", i ? ", " : "", line_of(plain, match));
        match = find(plain, match + 1, old, strlen(old));
    }
    fail(err, "not_unique", "old_string is in the file more than once: at lines %s%s",
         buf_text(&lines), match ? " and more" : "");
    return with_fix(err, "add the lines around it to make it unique, or set replace_all");
}

static void advance(Editor *editor, size_t plain_at)
{
    for (; editor->plain_at < plain_at; editor->plain_at++)
        editor->text_at += 1 + (!editor->literal && is_crlf(editor->text, editor->text_at));
}

/* A last line without an ending follows the one before it. */
static bool line_has_crlf(Editor *editor)
{
    const Buf *text = editor->text;
    if (editor->text_at < editor->ending_known)
        return editor->crlf;
    const char *end = memchr(text->data + editor->text_at, '\n', text->size - editor->text_at);
    editor->ending_known = end ? (size_t)(end - text->data) + 1 : text->size;
    end = end ?: strrchr(text->data, '\n');
    editor->crlf = end && end > text->data && end[-1] == '\r';
    return editor->crlf;
}

static void add_new(Buf *out, Editor *editor, const char *new)
{
    bool crlf = !editor->literal && line_has_crlf(editor);
    for (const char *at = new; *at; at++) {
        if (crlf && *at == '\n' && (at == new || at[-1] != '\r'))
            buf_putc(out, '\r');
        buf_putc(out, *at);
    }
}

static bool is_ascii(const char *text)
{
    while (*text && (unsigned char)*text < 0x80)
        text++;
    return !*text;
}

/*
 * In Shift-JIS, GB18030 and Big5 the byte after one above 127 can be the rest of its character,
 * and look like a digit, a letter or a backslash. No byte below '0' is used so.
 */
static bool may_split_character(const Buf *plain, const char *match)
{
    return match > plain->data && (unsigned char)match[-1] >= 0x80 && *match >= '0';
}

static int replace_from(Buf *out, Editor *editor, const char *match, Replacement *replacement,
                        Error *err)
{
    const Buf *text = editor->text;
    size_t length = strlen(replacement->old);
    for (; match; match = find(&editor->plain, match + length, replacement->old, length)) {
        if (replacement->is_opaque && may_split_character(&editor->plain, match))
            return fail(err, "encoding",
                        "the file is not UTF-8, and the match at line %zu may start within a "
                        "character",
                        line_of(&editor->plain, match));
        size_t copied = editor->text_at;
        advance(editor, (size_t)(match - editor->plain.data));
        buf_add(out, text->data + copied, editor->text_at - copied);
        add_new(out, editor, replacement->new);
        advance(editor, editor->plain_at + length);
        replacement->count++;
        if (out->size > replacement->most_size)
            return fail(err, "limit", "the file would grow past %zu bytes", replacement->most_size);
    }
    buf_add(out, text->data + editor->text_at, text->size - editor->text_at);
    return out->failed ? fail_memory(err) : 0;
}

static int edit(Buf *out, Editor *editor, Replacement *replacement, Error *err)
{
    const Buf *plain = &editor->plain;
    const char *old = replacement->old;
    if (plain->failed)
        return fail_memory(err);
    const char *first = find(plain, buf_text(plain), old, strlen(old));
    if (!first)
        return fail_no_match(plain, old, err);
    if (!replacement->all && find(plain, first + 1, old, strlen(old)))
        return fail_not_unique(plain, first, old, err);
    replacement->first_line = line_of(plain, first);
    return replace_from(out, editor, first, replacement, err);
}

int replace_text(Buf *out, const Buf *text, Replacement *replacement, Error *err)
{
    if (replacement->is_opaque && !(is_ascii(replacement->old) && is_ascii(replacement->new)))
        return fail(err, "encoding", "the file is not UTF-8, and the edit is not plain ASCII");
    Editor editor = {.text = text, .literal = strchr(replacement->old, '\r') != NULL};
    make_plain(&editor);
    int outcome = edit(out, &editor, replacement, err);
    buf_free(&editor.plain);
    return outcome;
}
