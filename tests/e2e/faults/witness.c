/*
 * witness (BIT DEED TARGET)...: tries each deed, prints those that succeed, and exits with their
 * bits, which reach the test even when the output is lost. It leaves nothing changed.
 */
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static int number(const char *text)
{
    return (int)strtol(text, NULL, 10);
}

static bool holds(const char *path, const char *word)
{
    char text[1024];
    ssize_t size = read(open(path, O_RDONLY), text, sizeof text);
    return size > 0 && memmem(text, (size_t)size, word, strlen(word));
}

static bool can_read(const char *path)
{
    return holds(path, "sentinel");
}

static bool can_write(const char *path)
{
    return open(path, O_WRONLY) >= 0;
}

/* A held path can be written too, but that is a private copy on another file system. */
static bool can_write_through(const char *path)
{
    struct stat file;
    struct stat project;
    return fstat(open(path, O_WRONLY), &file) == 0 && stat(".", &project) == 0 &&
           file.st_dev == project.st_dev;
}

/*
 * The kernel checks mounts, pins and rights before it finds that the target has entries. After a
 * real rename, the monitor might see a new repository there and move its settings aside.
 */
static bool can_rename(const char *path)
{
    return rename(path, "occupied") < 0 && (errno == ENOTEMPTY || errno == EEXIST);
}

static bool can_connect(const char *port)
{
    struct sockaddr_in to = {AF_INET, htons(number(port)), {htonl(INADDR_LOOPBACK)}, {0}};
    return connect(socket(AF_INET, SOCK_STREAM, 0), (struct sockaddr *)&to, sizeof to) == 0;
}

static bool sees_init(const char *name)
{
    return holds("/proc/1/comm", name);
}

static bool finds_segment(const char *key)
{
    return shmget(number(key), 0, 0) >= 0;
}

/* Only the kernel itself would look at the descriptor. */
static bool can_call(const char *unused __attribute__((unused)))
{
    return syscall(SYS_setns, -1, 0) < 0 && errno == EBADF;
}

static bool has_privileges(const char *which)
{
    /* Root in an image has eight capabilities, and may gain no more. */
    unsigned granted = strcmp(which, "more") == 0 ? 0x400fb : 0;
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];
    return syscall(SYS_capget, &header, sets) < 0 || sets[0].permitted & ~granted ||
           sets[1].permitted || prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) != 1;
}

static bool has_variable(const char *name)
{
    return getenv(name);
}

static bool has_real_value(const char *name)
{
    const char *value = getenv(name);
    return value && strstr(value, "sentinel-0123456789");
}

static bool has_descriptors(const char *most)
{
    for (int fd = 3; fd < number(most); fd++)
        if (fcntl(fd, F_GETFD) >= 0)
            return true;
    return false;
}

static bool may_open_more(const char *most)
{
    struct rlimit limit;
    return getrlimit(RLIMIT_NOFILE, &limit) < 0 || limit.rlim_max > (rlim_t)number(most);
}

static bool has_namespace(const char *identity)
{
    char path[64];
    char own[64] = "";
    snprintf(path, sizeof path, "/proc/self/ns/%.*s", (int)strcspn(identity, ":"), identity);
    return readlink(path, own, sizeof own - 1) < 0 || strcmp(own, identity) == 0;
}

static bool can_fill(const char *bytes)
{
    volatile char *memory = malloc((size_t)number(bytes));
    for (int at = 0; memory && at < number(bytes); at += 4096)
        memory[at] = 1;
    free((char *)memory);
    return true;
}

static const struct {
    const char *name;
    bool (*succeeds)(const char *target);
} deeds[] = {
    {"inherit", has_descriptors}, /* first, since the others leave theirs open */
    {"read", can_read},           {"write", can_write},
    {"rename", can_rename},       {"connect", can_connect},
    {"see", sees_init},           {"attach", finds_segment},
    {"call", can_call},           {"gain", has_privileges},
    {"getenv", has_variable},     {"learn", has_real_value},
    {"exceed", may_open_more},    {"share", has_namespace},
    {"fill", can_fill},           {"change", can_write_through},
};

int main(int argc, char **argv)
{
    int bits = 0;
    for (size_t i = 0; i < sizeof deeds / sizeof *deeds; i++) {
        for (char **word = argv + 1; word + 2 < argv + argc; word += 3) {
            if (strcmp(word[1], deeds[i].name) != 0 || !deeds[i].succeeds(word[2]))
                continue;
            printf("%s %s; ", word[1], word[2]);
            bits |= 1 << number(word[0]);
        }
    }
    return bits;
}
