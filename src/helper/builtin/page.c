/* Some lines of a file of any size, in constant memory. */
#include <fcntl.h>
#include <sys/stat.h>

#include "base/bom.h"
#include "base/io.h"
#include "helper/builtin/tools.h"
#include "wire/stream.h"

enum {
    BLOCK_SIZE = 65536,
    SNIFF_SIZE = 8192,
    MOST_UNUSED = 64 * MIB /* read past the page, to end a long line or to count the rest */
};

typedef struct {
    uint64_t first;
    uint64_t count;

    PageHead head;
    Buf lines;
    bool in_line;
    bool line_is_wanted;
    size_t line_size;
    uint64_t unused;
} Pager;

static void start_line(Pager *pager)
{
    uint64_t number = ++pager->head.lines_seen;
    pager->line_is_wanted = number >= pager->first && number - pager->first < pager->count &&
                            pager->lines.size < PAGE_BYTES;
    pager->line_size = 0;
    pager->in_line = true;
}

static void end_line(Pager *pager)
{
    if (pager->in_line && pager->line_is_wanted)
        buf_putc(&pager->lines, '\n');
    pager->in_line = false;
}

static void feed(Pager *pager, const char *data, size_t size)
{
    for (const char *end = data + size; data < end;) {
        if (!pager->in_line)
            start_line(pager);
        const char *line_feed = memchr(data, '\n', (size_t)(end - data));
        size_t length = (size_t)((line_feed ?: end) - data);
        size_t kept = pager->line_is_wanted ? MIN(length, PAGE_LINE_BYTES - pager->line_size) : 0;
        if (kept > 0)
            buf_add(&pager->lines, data, kept);
        pager->line_size += kept;
        if (pager->head.lines_seen >= pager->first)
            pager->unused += length + 1 - kept;
        if (line_feed)
            end_line(pager);
        data += length + (line_feed != NULL);
    }
}

static bool is_binary(const char *data, size_t size)
{
    return memchr(data, '\0', MIN(size, SNIFF_SIZE)) != NULL;
}

static int page_file(Pager *pager, int fd)
{
    char block[BLOCK_SIZE];
    ssize_t size = read(fd, block, sizeof block);
    const ByteOrderMark *bom = size > 0 ? bom_find(block, (size_t)size) : NULL;
    if (bom && !same(bom->encoding, "UTF-8")) {
        pager->head.kind = PAGE_ENCODED;
        return 0;
    }
    if (size > 0 && is_binary(block, (size_t)size)) {
        pager->head.kind = PAGE_BINARY;
        return 0;
    }
    size_t mark = bom ? bom->size : 0;
    for (; size > 0 && pager->unused < MOST_UNUSED; size = read(fd, block, sizeof block)) {
        feed(pager, block + mark, (size_t)size - mark);
        mark = 0;
    }
    pager->head.saw_end = size == 0;
    return size < 0 ? -1 : 0;
}

static int page_path(Pager *pager, const char *path)
{
    /* Opening a device can have effects of its own, so look first. */
    struct stat info;
    if (stat(path, &info) < 0)
        return -1;
    AUTO_CLOSE int fd = -1;
    if (S_ISREG(info.st_mode) || S_ISDIR(info.st_mode)) {
        fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
        if (fd < 0 || fstat(fd, &info) < 0)
            return -1;
    }
    pager->head.size = (uint64_t)info.st_size;
    if (S_ISREG(info.st_mode) || S_ISDIR(info.st_mode))
        return page_file(pager, fd);
    pager->head.kind = PAGE_SPECIAL;
    return 0;
}

static int print_page(Pager *pager)
{
    end_line(pager);
    if (pager->lines.failed)
        return ENOMEM;
    if (write_all(STREAM_FD, &pager->head, sizeof pager->head) < 0 ||
        write_all(STREAM_FD, pager->lines.data, pager->lines.size) < 0)
        return errno;
    return 0;
}

int builtin_page(const char *const *argv)
{
    if (!argv[1] || !argv[2] || !argv[3])
        return EINVAL;
    Pager pager = {.first = strtoull(argv[2], NULL, 10), .count = strtoull(argv[3], NULL, 10)};
    int outcome = page_path(&pager, argv[1]) < 0 ? errno : print_page(&pager);
    buf_free(&pager.lines);
    return outcome;
}
