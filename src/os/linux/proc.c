#include "os/linux/proc.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/syscall.h>

#include "base/io.h"
#include "os/process.h"

enum {
    MAX_REPORT = 64 * MIB
};

/* Fields of /proc/PID/stat, numbered as in proc(5). */
enum {
    FIELD_PARENT = 4,
    FIELD_USER_TIME = 14,
    FIELD_SYSTEM_TIME = 15,
    FIELD_REAPED_USER_TIME = 16,
    FIELD_REAPED_SYSTEM_TIME = 17,
    FIELD_THREADS = 20,
    FIELD_RESIDENT = 24,
};

typedef struct {
    char text[96];
} ProcPath;

static int hosts_proc = -1;

void proc_use_hosts(int proc)
{
    hosts_proc = proc;
}

uint64_t number_after(const char *text, const char *label)
{
    const char *found = strstr(text, label);
    return found ? strtoull(found + strlen(label), NULL, 10) : 0;
}

static uint64_t ticks_to_us(uint64_t ticks)
{
    return ticks * 1000000 / (uint64_t)sysconf(_SC_CLK_TCK);
}

bool proc_parse_stat(char *text, ProcStat *out)
{
    /* The name stands in brackets, and may hold brackets and spaces itself. */
    char *name = strchr(text, '(');
    char *name_end = strrchr(text, ')');
    if (!name || !name_end || strlen(name_end) < 4)
        return false;
    *name_end = '\0';
    uint64_t fields[FIELD_RESIDENT + 1] = {0};
    char *at = name_end + 3;
    for (size_t field = FIELD_PARENT; field < COUNT(fields); field++)
        fields[field] = strtoull(at, &at, 10);
    *out = (ProcStat){
        .name = name + 1,
        .state = name_end[2],
        .parent = (pid_t)fields[FIELD_PARENT],
        .cpu_us = ticks_to_us(fields[FIELD_USER_TIME] + fields[FIELD_SYSTEM_TIME]),
        .reaped_cpu_us =
            ticks_to_us(fields[FIELD_REAPED_USER_TIME] + fields[FIELD_REAPED_SYSTEM_TIME]),
        .threads = fields[FIELD_THREADS],
        .resident = fields[FIELD_RESIDENT] * (uint64_t)sysconf(_SC_PAGESIZE),
    };
    return true;
}

static bool read_path(int folder, const char *path, Buf *out)
{
    AUTO_CLOSE int fd = openat(folder, path, O_RDONLY | O_CLOEXEC);
    return fd >= 0 && read_all(fd, out, MAX_REPORT) == 0;
}

int proc_watch_thread(pid_t thread)
{
    /* PIDFD_THREAD, of Linux 6.9. Without it, only a process's first thread can be named. */
    int watch = (int)syscall(SYS_pidfd_open, thread, O_EXCL);
    return watch < 0 ? process_watch(thread) : watch;
}

/* Translates our pid to the host's: the fdinfo of a pidfd uses the ids of the /proc it is in. */
static pid_t hosts_id(pid_t pid)
{
    ProcPath path;
    AUTO_BUF Buf info = {0};
    AUTO_CLOSE int watch = proc_watch_thread(pid);
    snprintf(path.text, sizeof path.text, "self/fdinfo/%d", watch);
    return read_path(hosts_proc, path.text, &info) ? (pid_t)number_after(buf_text(&info), "\nPid:")
                                                   : 0;
}

static ProcPath path_of(pid_t pid, const char *name)
{
    ProcPath path;
    snprintf(path.text, sizeof path.text, "%s%d/%s", hosts_proc < 0 ? "/proc/" : "",
             hosts_proc < 0 ? pid : hosts_id(pid), name);
    return path;
}

bool proc_read(pid_t pid, const char *name, Buf *out)
{
    return read_path(hosts_proc, path_of(pid, name).text, out);
}

int proc_open(pid_t pid, const char *name, int flags)
{
    return openat(hosts_proc, path_of(pid, name).text, flags | O_CLOEXEC);
}

DIR *proc_list(pid_t pid, const char *name)
{
    return open_listing(hosts_proc, path_of(pid, name).text);
}

/* A process's ids, from the host's down to its own. Returns how many there are. */
static size_t read_ids(int process, size_t wanted, pid_t *id)
{
    AUTO_BUF Buf status = {0};
    char *at = read_path(process, "status", &status) ? strstr(buf_text(&status), "\nNSpid:") : NULL;
    size_t count = 0;
    for (at = at ? at + strlen("\nNSpid:") : NULL; at && *at == '\t' && count < wanted; count++)
        *id = (pid_t)strtol(at, &at, 10);
    return count;
}

/* 0 for a process outside our namespace, to which the kernel will not pass even the null signal. */
static pid_t our_id(const char *name)
{
    static size_t depth;
    pid_t id = 0;
    if (depth == 0) {
        AUTO_CLOSE int self = openat(hosts_proc, "self", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        depth = read_ids(self, SIZE_MAX, &id);
    }
    AUTO_CLOSE int process = openat(hosts_proc, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (process < 0 || syscall(SYS_pidfd_send_signal, process, 0, NULL, 0) < 0)
        return 0;
    return read_ids(process, depth, &id) == depth ? id : 0;
}

pid_t proc_id_of(const char *name)
{
    pid_t pid = (pid_t)strtol(name, NULL, 10);
    return pid > 0 && hosts_proc >= 0 ? our_id(name) : pid;
}

void proc_each(void (*visit)(pid_t pid, void *context), void *context)
{
    AUTO_DIR DIR *listing = open_listing(hosts_proc, hosts_proc < 0 ? "/proc" : ".");
    for (struct dirent *entry; listing && (entry = readdir(listing));) {
        pid_t pid = proc_id_of(entry->d_name);
        if (pid > 0)
            visit(pid, context);
    }
}
