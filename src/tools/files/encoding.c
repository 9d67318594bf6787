/*
 * iconv(1) does the converting, inside the walls. The model picks the converter and the sandbox
 * wrote the bytes, so iconv(3) must not run in this process; and the static init cannot load it.
 */
#include "tools/files/encoding.h"

#include <ctype.h>

#include "tools/files/inside.h"
#include "tools/run/watch.h"

#define UTF8 "UTF-8"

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

typedef struct {
    Toolbox *toolbox;
    const ToolCall *call;
    const char *encoding;
} Converter;

static Command *iconv_command(const Converter *converter, bool to_utf8, Error *err)
{
    const char *from = to_utf8 ? converter->encoding : UTF8;
    const char *to = to_utf8 ? UTF8 : converter->encoding;
    const char *argv[] = {"iconv", "-f", from, "-t", to, NULL};
    AUTO_COMMAND Command *command = inside_command(converter->toolbox, argv, err);
    if (!command)
        return NULL;
    const char *path =
        arena_printf(&command->arena, "PATH=/usr/bin:/bin:%s",
                     toolbox_variable(converter->toolbox, "PATH") ?: "/usr/local/bin");
    if (command_set(command, "env", path, err) < 0 ||
        command_set(command, "max_output", "256M", err) < 0)
        return NULL;
    return TAKE(command);
}

/* Returns 1 if iconv converted it all, 0 if it refused, and -1 if it could not say. */
static int run_iconv(const Converter *converter, bool to_utf8, const char *data, size_t size,
                     Buf *out, Error *err)
{
    AUTO_COMMAND Command *command = iconv_command(converter, to_utf8, err);
    if (!command)
        return -1;
    buf_add(&command->input, data, size);
    if (command->input.failed)
        return fail_memory(err);
    AUTO_RESULT Result *result =
        watch_command(converter->toolbox, command, (Watch){.call = converter->call});
    if (inside_check_end(result, err) < 0)
        return with_context(err, "cannot convert %s with iconv", converter->encoding);
    const Output *output = &result->output[0];
    if (output->truncated)
        return fail(err, "limit", "the text is too long in %s", converter->encoding);
    buf_add(out, buf_text(&output->kept), output->kept.size);
    return out->failed ? fail_memory(err) : result->exit_code == 0;
}

/* The same, but an encoding that iconv does not know is an error. */
static int convert(const Converter *converter, bool to_utf8, const char *data, size_t size,
                   Buf *out, Error *err)
{
    /* A suffix such as //TRANSLIT would have iconv change or drop characters in silence. */
    bool is_name =
        isalnum((unsigned char)converter->encoding[0]) && !strchr(converter->encoding, '/');
    int outcome = is_name ? run_iconv(converter, to_utf8, data, size, out, err) : 0;
    if (outcome != 0)
        return outcome;
    AUTO_BUF Buf nothing = {0};
    int is_known = is_name ? run_iconv(converter, to_utf8, "", 0, &nothing, err) : 0;
    if (is_known != 0)
        return MIN(is_known, 0);
    fail(err, "bad_argument", "iconv knows no encoding \"%s\"", converter->encoding);
    return with_fix(err, "use a name from `iconv -l`, such as ISO-8859-1, CP1252 or EUC-JP");
}

int encoding_decode(Toolbox *toolbox, const ToolCall *call, const Encoding *encoding,
                    const Buf *content, Buf *text, Error *err)
{
    size_t start = encoding->mark ? encoding->mark->size : 0;
    if (encoding_is_utf8(encoding)) {
        buf_add(text, buf_text(content) + start, content->size - start);
        return text->failed ? fail_memory(err) : 0;
    }
    Converter converter = {toolbox, call, encoding->name};
    int outcome =
        convert(&converter, true, buf_text(content) + start, content->size - start, text, err);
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

int encoding_encode(Toolbox *toolbox, const ToolCall *call, const Encoding *encoding,
                    const Buf *text, Buf *content, Error *err)
{
    size_t start = encoding->mark ? encoding->mark->size : 0;
    buf_add(content, encoding->mark ? encoding->mark->bytes : "", start);
    if (encoding_is_utf8(encoding)) {
        buf_add(content, buf_text(text), text->size);
        return content->failed ? fail_memory(err) : 0;
    }
    /* For a character that it lacks, many a converter writes a similar one and reports success. */
    Converter converter = {toolbox, call, encoding->name};
    AUTO_BUF Buf again = {0};
    int outcome = convert(&converter, false, buf_text(text), text->size, content, err);
    if (outcome > 0)
        outcome = convert(&converter, true, buf_text(content) + start, content->size - start,
                          &again, err);
    if (outcome < 0 || (outcome > 0 && reads_alike(text, &again)))
        return MIN(outcome, 0);
    fail(err, "encoding", "the new text has a character that %s lacks", encoding->name);
    return with_fix(err, "avoid that character, or convert the file with iconv first");
}
