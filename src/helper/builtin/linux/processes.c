#include <fcntl.h>
#include <stdio.h>

#include "base/io.h"
#include "base/pack.h"
#include "helper/builtin/files.h"
#include "os/linux/proc.h"
#include "wire/stream.h"

enum {
    MAX_COMMAND_LINE = 4096,
};

static size_t read_start(int folder, const char *name, char *text, size_t size)
{
    AUTO_CLOSE int fd = openat(folder, name, O_RDONLY | O_CLOEXEC);
    ssize_t count = fd < 0 ? 0 : read(fd, text, size - 1);
    text[MAX(count, 0)] = '\0';
    return (size_t)MAX(count, 0);
}

static void pack_process(Buf *out, int folder, uint64_t pid)
{
    char text[1024];
    read_start(folder, "stat", text, sizeof text);
    ProcStat stat;
    if (!proc_parse_stat(text, &stat))
        return;

    char line[MAX_COMMAND_LINE];
    size_t size = read_start(folder, "cmdline", line, sizeof line);
    AUTO_VEC Strings words = {0};
    for (size_t at = 0; at < size; at += strlen(line + at) + 1)
        vec_push(&words, line + at);
    if (size == 0)
        vec_push(&words, stat.name);

    pack_number(out, pid);
    pack_number(out, (uint64_t)stat.parent);
    pack_number(out, (unsigned char)stat.state);
    pack_number(out, stat.cpu_us / 1000);
    pack_number(out, stat.resident);
    pack_texts(out, &words);
}

/* All but the init and this process. */
int builtin_process_list(const char *const *argv UNUSED)
{
    AUTO_DIR DIR *listing = open_listing(AT_FDCWD, "/proc");
    if (!listing)
        return errno;
    AUTO_BUF Buf out = {0};
    for (struct dirent *entry; (entry = next_entry(listing));) {
        uint64_t pid = strtoull(entry->d_name, NULL, 10);
        if (pid <= 1 || pid == (uint64_t)getpid())
            continue;
        AUTO_CLOSE int folder = openat(dirfd(listing), entry->d_name, O_PATH | O_CLOEXEC);
        pack_process(&out, folder, pid);
    }
    if (out.failed)
        return ENOMEM;
    return stream_write(STREAM_FD, buf_text(&out), out.size) < 0 ? errno : 0;
}
