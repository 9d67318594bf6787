#include "os/process.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/io.h"

int process_watch(pid_t pid)
{
    return (int)syscall(SYS_pidfd_open, pid, 0);
}

int process_watch_token(pid_t pid)
{
    return process_watch(pid);
}

int process_watch_claim(int token)
{
    return token;
}

bool orphans_can_be_adopted(void)
{
    return true;
}

int process_kill(int watch)
{
    return (int)syscall(SYS_pidfd_send_signal, watch, SIGKILL, NULL, 0);
}

int close_from(int first)
{
    return (int)syscall(SYS_close_range, first, ~0U, 0);
}

bool process_is_stopped(pid_t pid)
{
    char text[128] = "";
    snprintf(text, sizeof text, "/proc/%d/stat", (int)pid);
    AUTO_CLOSE int fd = open(text, O_RDONLY | O_CLOEXEC);
    if (fd < 0 || read(fd, text, sizeof text - 1) < 0)
        return false;
    const char *name_end = strrchr(text, ')');
    return name_end && (starts_with(name_end, ") T") || starts_with(name_end, ") t"));
}

int process_umask(void)
{
    /* umask() reads it only by setting it, which other threads would see. */
    char status[160] = "";
    AUTO_CLOSE int fd = open("/proc/thread-self/status", O_RDONLY | O_CLOEXEC);
    if (fd < 0 || read(fd, status, sizeof status - 1) < 0)
        return -1;
    const char *line = strstr(status, "\nUmask:");
    return line ? (int)strtol(line + strlen("\nUmask:"), NULL, 8) : -1;
}

static bool zero_maps_to_zero(void)
{
    AUTO_BUF Buf map = {0};
    /* A kernel without user namespaces has no map. */
    if (read_file_at(AT_FDCWD, "/proc/self/uid_map", &map, 64 * KIB) < 0)
        return true;
    char *at = (char *)buf_text(&map);
    unsigned long inside = strtoul(at, &at, 10);
    return inside == 0 && strtoul(at, NULL, 10) == 0;
}

/* uid_map shows only the parent namespace, but sysctls are writable only by the real root. */
static bool owns_kernel_settings(void)
{
    const char *setting = "/proc/sys/kernel/panic";
    if (faccessat(AT_FDCWD, setting, W_OK, AT_EACCESS) == 0 || is_passing_trouble(errno))
        return true;
    /*
     * A read-only bind mount gives EROFS after the permission check, a read-only /proc before it.
     */
    struct stat info;
    return errno == EROFS && (stat(setting, &info) < 0 || info.st_uid == geteuid());
}

RootKind root_kind(void)
{
    bool is_zero = geteuid() == 0;
    if (is_zero && zero_maps_to_zero())
        return ROOT_OF_MACHINE;
    return owns_kernel_settings() ? ROOT_IN_DISGUISE : is_zero ? ROOT_OF_NAMESPACE : ROOT_NONE;
}
