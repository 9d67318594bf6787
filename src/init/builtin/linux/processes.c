#include <fcntl.h>
#include <stdio.h>

#include "base/io.h"
#include "init/builtin/files.h"
#include "init/builtin/stream.h"
#include "wire/pack.h"

enum {
    MAX_COMMAND_LINE = 4096,
    /* The fields of /proc/PID/stat, counted as proc(5) does. */
    FIELD_STATE = 3,
    FIELD_PARENT = 4,
    FIELD_USER_TIME = 14,
    FIELD_SYSTEM_TIME = 15,
    FIELD_RESIDENT = 24,
};

static size_t read_start(int folder, const char *name, char *text, size_t size)
{
    AUTO_CLOSE int fd = openat(folder, name, O_RDONLY | O_CLOEXEC);
    ssize_t count = fd < 0 ? 0 : read(fd, text, size - 1);
    text[MAX(count, 0)] = '\0';
    return (size_t)MAX(count, 0);
}

static uint64_t field(const char *from_state, int number)
{
    for (int at = FIELD_STATE; from_state && at < number; at++)
        from_state = strchr(from_state + 1, ' ');
    return from_state ? strtoull(from_state, NULL, 10) : 0;
}

static void pack_process(Buf *out, int folder, uint64_t pid)
{
    char stat[1024];
    read_start(folder, "stat", stat, sizeof stat);
    /* The name stands in brackets, and may hold brackets and spaces itself. */
    char *name = strchr(stat, '(');
    char *name_end = strrchr(stat, ')');
    if (!name || !name_end || strlen(name_end) < 3)
        return;
    *name_end = '\0';
    const char *fields = name_end + 2;

    char line[MAX_COMMAND_LINE];
    size_t size = read_start(folder, "cmdline", line, sizeof line);
    AUTO_VEC Strings words = {0};
    for (size_t at = 0; at < size; at += strlen(line + at) + 1)
        vec_push(&words, line + at);
    if (size == 0)
        vec_push(&words, name + 1);

    uint64_t ticks = field(fields, FIELD_USER_TIME) + field(fields, FIELD_SYSTEM_TIME);
    pack_number(out, pid);
    pack_number(out, field(fields, FIELD_PARENT));
    pack_number(out, (unsigned char)fields[0]);
    pack_number(out, ticks * 1000 / (uint64_t)sysconf(_SC_CLK_TCK));
    pack_number(out, field(fields, FIELD_RESIDENT) * (uint64_t)sysconf(_SC_PAGESIZE));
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
