/*
 * iconv(1) does the converting, inside the walls. iconv(3) would have to load a module that the
 * model picks, and hutch-tools can open no file.
 */
#include "tools/files/encoding.h"

#include <ctype.h>

#include "tools/files/inside.h"

#define UTF8 "UTF-8"

enum {
    MOST_CONVERTED = 256 * MIB
};

/* Whether `name` starts like `wanted` but for case and hyphens, and how much of `name` is left. */
static const char *skip_name(const char *name, const char *wanted)
{
    for (;; name++, wanted++) {
        name += strspn(name, "-_");
        wanted += strspn(wanted, "-_");
        if (!*wanted)
            return name;
        if (toupper((unsigned char)*name) != toupper((unsigned char)*wanted))
            return NULL;
    }
}

Encoding encoding_of_file(const ToolCall *call, const Buf *content)
{
    const ByteOrderMark *mark = bom_find(buf_text(content), content->size);
    const char *asked = call_text(call, "encoding");
    return (Encoding){mark ? mark->encoding : (asked ?: UTF8), mark, !mark && !asked};
}

Encoding encoding_to_write(const ToolCall *call, const Buf *content)
{
    Encoding old = encoding_of_file(call, content);
    const char *asked = call_text(call, "encoding");
    /* "UTF-16" agrees with either of its marks. */
    return !asked || skip_name(old.name, asked) ? old : (Encoding){asked};
}

bool encoding_is_utf8(const Encoding *encoding)
{
    const char *rest = skip_name(encoding->name, UTF8);
    return rest && !*rest;
}

int encoding_advise(Error *err)
{
    return with_fix(err, "name its encoding in the argument `encoding`, such as CP1252, CP932 or "
                         "GB18030; or give UTF-8 there if only some bytes are stray");
}

static bool collect(void *out, const char *data, size_t size)
{
    buf_add(out, data, size);
    return ((const Buf *)out)->size <= MOST_CONVERTED;
}

/* Returns 1 if iconv converted it all, 0 if it refused, and -1 if it could not say. */
static int run_iconv(const char *encoding, bool to_utf8, const char *data, size_t size, Buf *out,
                     Error *err)
{
    AUTO_ARENA Arena arena = {0};
    AUTO_BUF Buf errors = {0};
    const char *argv[] = {"iconv", "-f", to_utf8 ? encoding : UTF8, "-t", to_utf8 ? UTF8 : encoding,
                          NULL};
    const char *path = arena_printf(&arena, "PATH=/usr/bin:/bin:%s", inside_variable("PATH"));
    ProgramRun run = {argv, path, NULL, &(Buf){(char *)data, size}, collect, out};
    int exit_code = inside_run(&run, &errors, err);
    if (out->size > MOST_CONVERTED)
        return fail(err, "limit", "the text is too long in %s", encoding);
    if (exit_code < 0)
        return with_context(err, "cannot convert %s with iconv", encoding);
    return out->failed ? fail_memory(err) : exit_code == 0;
}

/* The same, but an encoding that iconv does not know is an error. */
static int convert(const char *encoding, bool to_utf8, const char *data, size_t size, Buf *out,
                   Error *err)
{
    /* A suffix such as //TRANSLIT would have iconv change or drop characters in silence. */
    bool is_name = isalnum((unsigned char)encoding[0]) && !strchr(encoding, '/');
    int outcome = is_name ? run_iconv(encoding, to_utf8, data, size, out, err) : 0;
    if (outcome != 0)
        return outcome;
    AUTO_BUF Buf nothing = {0};
    int is_known = is_name ? run_iconv(encoding, to_utf8, "", 0, &nothing, err) : 0;
    if (is_known != 0)
        return MIN(is_known, 0);
    fail(err, "bad_argument", "iconv knows no encoding \"%s\"", encoding);
    return with_fix(err, "use a name from `iconv -l`, such as ISO-8859-1, CP1252 or EUC-JP");
}

int encoding_decode(const Encoding *encoding, const Buf *content, Buf *text, Error *err)
{
    size_t start = encoding->mark ? encoding->mark->size : 0;
    if (encoding_is_utf8(encoding)) {
        buf_add(text, buf_text(content) + start, content->size - start);
        return text->failed ? fail_memory(err) : 0;
    }
    int outcome =
        convert(encoding->name, true, buf_text(content) + start, content->size - start, text, err);
    if (outcome != 0)
        return MIN(outcome, 0);
    size_t line = 1;
    for (size_t at = 0; at < text->size; at++)
        line += text->data[at] == '\n';
    fail(err, "encoding", "line %zu is not valid %s", line, encoding->name);
    return with_fix(err, encoding->mark ? "the file is damaged; look at it with python"
                                        : "try another `encoding`");
}

/* Shift_JIS has one byte for each of these pairs, which programs take for the first. */
static size_t twin_length(char written, const char *read_back)
{
    const char *twin = written == '\\' ? "\u00a5" : "\u203e";
    return (written == '\\' || written == '~') && starts_with(read_back, twin) ? strlen(twin) : 0;
}

static bool reads_alike(const Buf *written, const Buf *read_back)
{
    size_t at = 0;
    for (size_t i = 0; i < written->size; i++) {
        if (at == read_back->size)
            return false;
        char byte = written->data[i];
        size_t length = byte == read_back->data[at] ? 1 : twin_length(byte, read_back->data + at);
        if (length == 0)
            return false;
        at += length;
    }
    return at == read_back->size;
}

int encoding_encode(const Encoding *encoding, const Buf *text, Buf *content, Error *err)
{
    size_t start = encoding->mark ? encoding->mark->size : 0;
    buf_add(content, encoding->mark ? encoding->mark->bytes : "", start);
    if (encoding_is_utf8(encoding)) {
        buf_add(content, buf_text(text), text->size);
        return content->failed ? fail_memory(err) : 0;
    }
    /* For a character that it lacks, many a converter writes a similar one and reports success. */
    AUTO_BUF Buf again = {0};
    int outcome = convert(encoding->name, false, buf_text(text), text->size, content, err);
    if (outcome > 0)
        outcome = convert(encoding->name, true, buf_text(content) + start, content->size - start,
                          &again, err);
    if (outcome < 0 || (outcome > 0 && reads_alike(text, &again)))
        return MIN(outcome, 0);
    fail(err, "encoding", "the new text has a character that %s lacks", encoding->name);
    return with_fix(err, "avoid that character, or convert the file with iconv first");
}
