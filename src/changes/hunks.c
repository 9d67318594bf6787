#include "changes/hunks.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <zlib.h>

#include "base/io.h"
#include "os/process.h"
#include "os/spawn.h"

enum {
    BYTES_PER_LINE = 52
};

/* Never through PATH, which may lead into a folder that a sandbox has written. */
static const char *const diff_programs[] = {
    "/usr/bin/diff",
    "/bin/diff",
    "/run/current-system/sw/bin/diff",
    "/run/current-system/profile/bin/diff",
};

static void add_whole(Buf *out, const Buf *text, char sign)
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
        buf_puts(out, "\n\\ No newline at end of file\n");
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

int hunks_add_text(Buf *out, const Buf *before, const Buf *after, Error *err)
{
    if (before->size == 0 || after->size == 0) {
        add_whole(out, after->size ? after : before, after->size ? '+' : '-');
        return 0;
    }
    AUTO_BUF Buf output = {0};
    if (run_diff(before, after, &output, err) < 0)
        return -1;
    const char *hunks = strstr(buf_text(&output), "\n@@ ");
    if (!hunks)
        return fail(err, "system", "the diff program printed no differences");
    buf_puts(out, hunks + 1);
    return 0;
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
