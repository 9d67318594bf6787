/*
 * Starting diff takes far longer than comparing two files of source code. So the old texts are
 * joined into one file and the new ones into another. Each line gets a label with its pair's
 * number, so that it can match only within that pair, and the labels sort the output out again.
 */
#include "changes/compare.h"

#include <fcntl.h>
#include <sys/mman.h>

#include "base/io.h"
#include "os/process.h"
#include "os/spawn.h"

/* A label is the number as two letters from 'a' to 'p', and then one of these. */
enum {
    WHOLE_LINE = ' ',
    UNENDED_LINE = '\\', /* the text ends here without a line feed */
    SPACER = '=',
};

enum {
    LABEL_SIZE = 3,
    /* Lines between two pairs: more than twice the context, so that each has hunks of its own. */
    SPACERS = 7,
};

/* Never through PATH, which may lead into a folder that a sandbox has written. */
static const char *const diff_programs[] = {
    "/usr/bin/diff",
    "/bin/diff",
    "/run/current-system/sw/bin/diff",
    "/run/current-system/profile/bin/diff",
};

/* The old or the new file. */
typedef struct {
    Buf text;
    size_t lines;
    size_t lines_before[MAX_COMPARISONS]; /* each pair's text */
} Joined;

/* One pair's share of a hunk. Where diff gives up on the shortest answer, a hunk spans pairs. */
typedef struct {
    Buf lines;
    size_t old_count;
    size_t new_count;
    bool has_change;
} Share;

static void join_line(Joined *joined, size_t number, char kind, const char *line, size_t size)
{
    char label[LABEL_SIZE] = {(char)('a' + number / 16), (char)('a' + number % 16), kind};
    buf_add(&joined->text, label, sizeof label);
    buf_add(&joined->text, line, size);
    if (kind != WHOLE_LINE)
        buf_putc(&joined->text, '\n');
    joined->lines++;
}

static void join_text(Joined *joined, size_t number, const Buf *text)
{
    joined->lines_before[number] = joined->lines;
    const char *end = text->data + text->size;
    for (const char *line = text->data, *next; line < end; line = next) {
        next = line_end(line, end);
        join_line(joined, number, next[-1] == '\n' ? WHOLE_LINE : UNENDED_LINE, line,
                  (size_t)(next - line));
    }
    for (int i = 0; i < SPACERS; i++)
        join_line(joined, number, SPACER, &(char){(char)('0' + i)}, 1);
}

static int file_holding(const Buf *content)
{
    AUTO_CLOSE int fd = memfd_create("diff", MFD_CLOEXEC);
    if (fd < 0 || write_all(fd, content->data, content->size) < 0 || lseek(fd, 0, SEEK_SET) < 0)
        return -1;
    return take_fd(&fd);
}

static const char *find_diff(Error *err)
{
    for (size_t i = 0; i < COUNT(diff_programs); i++)
        if (access(diff_programs[i], X_OK) == 0)
            return diff_programs[i];
    fail(err, "installation", "there is no diff program in /usr/bin or /bin");
    with_fix(err, "install diffutils");
    return NULL;
}

/* The program gets the bytes that we have read, and no name that the sandbox chose. */
static int run_diff(const Buf *before, const Buf *after, Buf *output, Error *err)
{
    static const char *const argv[] = {"diff", "-a", "-u", "/proc/self/fd/3", "/proc/self/fd/4",
                                       NULL};
    static const char *const environment[] = {"LC_ALL=C", NULL};
    const char *program = find_diff(err);
    if (!program)
        return -1;
    AUTO_CLOSE int old = file_holding(before);
    AUTO_CLOSE int new = old < 0 ? -1 : file_holding(after);
    int ends[2];
    if (new < 0 || pipe2(ends, O_CLOEXEC) < 0)
        return fail_errno(err, "prepare to run %s", program);

    int fds[] = {-1, ends[1], -1, old, new};
    pid_t child = spawn_path(program, argv, environment, fds, COUNT(fds), err);
    close(ends[1]);
    int result = child < 0 ? -1 : 0;
    if (child >= 0 && read_all(ends[0], output, SIZE_MAX / 2) < 0)
        result = fail_errno(err, "read from %s", program);
    close(ends[0]);
    int status = child < 0 ? 0 : process_reap(child);
    if (result == 0 && status > 0 && !(WIFEXITED(status) && WEXITSTATUS(status) == 1))
        return fail(err, "system", "%s failed", program);
    return result;
}

/* Takes a line of diff's: a sign, a label and the text. Returns its pair's number, or -1. */
static int share_line(Share *shares, size_t count, const char *line, const char *end)
{
    const char *label = line + 1;
    if (end - label <= LABEL_SIZE)
        return -1;
    int number = (label[0] - 'a') * 16 + (label[1] - 'a');
    if (number < 0 || (size_t)number >= count)
        return -1;
    if (label[2] == SPACER)
        return number;
    Share *share = &shares[number];
    buf_putc(&share->lines, *line);
    buf_add(&share->lines, label + LABEL_SIZE, (size_t)(end - label - LABEL_SIZE));
    if (label[2] == UNENDED_LINE)
        buf_puts(&share->lines, NO_LINE_FEED);
    share->old_count += *line != '+';
    share->new_count += *line != '-';
    share->has_change |= *line != ' ';
    return number;
}

/* A range starts where the hunk does, or at line 1 if the hunk began in an earlier pair. */
static void add_range(Buf *out, const char *lead, size_t hunk_start, size_t lines_before,
                      size_t count)
{
    size_t start = hunk_start > lines_before ? hunk_start - lines_before : 1;
    buf_printf(out, "%s%zu", lead, start - (count == 0));
    if (count != 1)
        buf_printf(out, ",%zu", count);
}

typedef struct {
    const Comparison *pairs;
    size_t count;
    Joined old;
    Joined new;
    Share shares[MAX_COMPARISONS];
} Batch;

static void batch_free(Batch *batch)
{
    buf_free(&batch->old.text);
    buf_free(&batch->new.text);
}

/* Hands a share to its pair, and empties it. */
static void add_share(Batch *batch, int number, size_t old_start, size_t new_start)
{
    Share *share = &batch->shares[number];
    Buf *out = batch->pairs[number].hunks;
    if (share->has_change) {
        add_range(out, "@@ -", old_start, batch->old.lines_before[number], share->old_count);
        add_range(out, " +", new_start, batch->new.lines_before[number], share->new_count);
        buf_puts(out, " @@\n");
        buf_add(out, share->lines.data, share->lines.size);
    }
    out->failed |= share->lines.failed;
    buf_free(&share->lines);
    *share = (Share){0};
}

/* `line` is the hunk's header. Returns where the hunk ends, or NULL if it is none. */
static const char *split_hunk(Batch *batch, const char *line, const char *end)
{
    char *rest;
    if (!starts_with(line, "@@ -"))
        return NULL;
    size_t old_start = strtoul(line + strlen("@@ -"), &rest, 10);
    size_t new_start = strtoul(rest + strcspn(rest, "+"), NULL, 10);
    int first = MAX_COMPARISONS;
    int last = -1;
    for (line = line_end(line, end); line && line < end && *line != '@';) {
        const char *next = line_end(line, end);
        int number = share_line(batch->shares, batch->count, line, next);
        first = MIN(first, MAX(number, 0));
        last = MAX(last, number);
        line = number < 0 ? NULL : next;
    }
    for (int number = first; number <= last; number++)
        add_share(batch, number, old_start, new_start);
    return line;
}

int compare_texts(const Comparison *pairs, size_t count, Error *err)
{
    CLEANUP(batch_free) Batch batch = {pairs, count};
    for (size_t i = 0; i < count; i++) {
        join_text(&batch.old, i, pairs[i].before);
        join_text(&batch.new, i, pairs[i].after);
    }
    if (batch.old.text.failed || batch.new.text.failed)
        return fail_memory(err);
    AUTO_BUF Buf output = {0};
    if (run_diff(&batch.old.text, &batch.new.text, &output, err) < 0)
        return -1;

    const char *end = buf_text(&output) + output.size;
    const char *hunk = strstr(buf_text(&output), "\n@@ ");
    for (hunk = hunk ? hunk + 1 : NULL; hunk && hunk < end;)
        hunk = split_hunk(&batch, hunk, end);
    return hunk ? 0 : fail(err, "system", "the diff program printed no unified differences");
}
