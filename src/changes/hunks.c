#include "changes/hunks.h"

#include <zlib.h>

#include "changes/libgit2.h"

enum {
    BYTES_PER_LINE = 52
};

static int add_header(const git_diff_delta *delta UNUSED, const git_diff_hunk *hunk, void *out)
{
    buf_add(out, hunk->header, hunk->header_len);
    return 0;
}

static int add_line(const git_diff_delta *delta UNUSED, const git_diff_hunk *hunk UNUSED,
                    const git_diff_line *line, void *out)
{
    /* The other kinds are the remark that a text has no line feed at its end. */
    if (line->origin == GIT_DIFF_LINE_CONTEXT || line->origin == GIT_DIFF_LINE_ADDITION ||
        line->origin == GIT_DIFF_LINE_DELETION)
        buf_putc(out, line->origin);
    buf_add(out, line->content, line->content_len);
    return 0;
}

int hunks_add_text(Buf *out, const Buf *before, const Buf *after, Error *err)
{
    const Libgit2 *git = libgit2_load(err);
    if (!git)
        return -1;
    git_diff_options options = GIT_DIFF_OPTIONS_INIT;
    options.flags = GIT_DIFF_FORCE_TEXT | GIT_DIFF_INDENT_HEURISTIC;
    if (git->diff_buffers(buf_text(before), before->size, NULL, buf_text(after), after->size, NULL,
                          &options, NULL, NULL, add_header, add_line, out) == 0)
        return 0;
    const git_error *cause = git->error_last();
    return fail(err, "system", "cannot compare two texts: %s",
                cause ? cause->message : "libgit2 gave no reason");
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

int hunks_add_binary(Buf *out, const Buf *content, Error *err)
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
