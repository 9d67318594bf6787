#include "cli/learn/calls.h"

#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <seccomp.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <sys/un.h>

#include "base/io.h"
#include "base/path.h"
#include "os/linux/syscalls.h"
#include "os/process.h"

typedef enum {
    OPEN,
    OPEN_HOW,
    CREATE,
    EXECUTE,
    STAT,
    LSTAT,
    MODIFY,
    MAKE_NAME,
    REMOVE_NAME,
    RENAME,
    LINK,
    NEW_NAMESPACE,
    CLONE3,
    CONNECT,
    BIND,
    LISTEN,
    SEND,
    SEND_TO,
    RECEIVE,
    RECEIVE_MESSAGE,
} Kind;

/* Where a call has each argument, counted from 1. It lacks those that are 0. */
typedef struct {
    const char *name;
    Kind kind;
    uint8_t dirfd, path, flags, new_dirfd, new_path;
} Signature;

static const Signature signatures[] = {
    {"open", OPEN, 0, 1, 2},
    {"openat", OPEN, 1, 2, 3},
    {"openat2", OPEN_HOW, 1, 2, 3},
    {"creat", CREATE, 0, 1},
    {"execve", EXECUTE, 0, 1},
    {"execveat", EXECUTE, 1, 2},
    {"stat", STAT, 0, 1},
    {"newfstatat", STAT, 1, 2, 4},
    {"statx", STAT, 1, 2, 3},
    {"access", STAT, 0, 1},
    {"faccessat", STAT, 1, 2},
    {"faccessat2", STAT, 1, 2, 4},
    {"chdir", STAT, 0, 1},
    {"lstat", LSTAT, 0, 1},
    {"truncate", MODIFY, 0, 1},
    {"chmod", MODIFY, 0, 1},
    {"fchmodat", MODIFY, 1, 2},
    {"utimensat", MODIFY, 1, 2, 4},
    {"mkdir", MAKE_NAME, 0, 1},
    {"mkdirat", MAKE_NAME, 1, 2},
    {"mknodat", MAKE_NAME, 1, 2},
    {"symlink", MAKE_NAME, 0, 2},
    {"symlinkat", MAKE_NAME, 2, 3},
    {"unlink", REMOVE_NAME, 0, 1},
    {"unlinkat", REMOVE_NAME, 1, 2},
    {"rmdir", REMOVE_NAME, 0, 1},
    {"rename", RENAME, 0, 1, .new_path = 2},
    {"renameat", RENAME, 1, 2, .new_dirfd = 3, 4},
    {"renameat2", RENAME, 1, 2, .new_dirfd = 3, 4},
    {"link", LINK, 0, 1, .new_path = 2},
    {"linkat", LINK, 1, 2, .new_dirfd = 3, 4},
    {"unshare", NEW_NAMESPACE},
    {"clone", NEW_NAMESPACE},
    {"clone3", CLONE3},
    {"connect", CONNECT},
    {"bind", BIND},
    {"listen", LISTEN},
    {"write", SEND},
    {"sendto", SEND_TO},
    {"read", RECEIVE},
    {"recvfrom", RECEIVE},
    {"recvmsg", RECEIVE_MESSAGE},
};

enum {
    OTHER_ABI = COUNT(signatures),
    SMALLEST_PAGE = 4096,
    MAX_MESSAGE = 8192,
};

static int add_rule(scmp_filter_ctx filter, uint32_t index)
{
    const Signature *call = &signatures[index];
    int number = seccomp_syscall_resolve_name(call->name);
    struct scmp_arg_cmp test = {0, SCMP_CMP_GT, STDERR_FILENO};
    if (call->kind == NEW_NAMESPACE)
        test = (struct scmp_arg_cmp){0, SCMP_CMP_MASKED_EQ, CLONE_NEWUSER, CLONE_NEWUSER};
    unsigned tests = call->kind == NEW_NAMESPACE || call->kind >= SEND;
    return number < 0 ? 0
                      : seccomp_rule_add_array(filter, SCMP_ACT_TRACE(index), number, tests, &test);
}

int calls_load_filter(void)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    int status = seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_TRACE(OTHER_ABI));
    for (uint32_t i = 0; i < COUNT(signatures) && status == 0; i++)
        status = add_rule(filter, i);
    /* Files could be opened unseen through it. A sandbox refuses it too. */
    status =
        status ?: seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOSYS), SCMP_SYS(io_uring_setup), 0);
    status = status ?: seccomp_load(filter);
    seccomp_release(filter);
    errno = -status;
    return status < 0 ? -1 : 0;
}

typedef struct {
    Usage *usage;
    pid_t thread;
    const uint64_t *arguments;
    Arena arena;
} Stop;

static void stop_free(Stop *stop)
{
    arena_free(&stop->arena);
}

static uint64_t argument(const Stop *stop, uint8_t place)
{
    return place ? stop->arguments[place - 1] : 0;
}

static bool peek(pid_t thread, uint64_t address, void *data, size_t size)
{
    struct iovec theirs = {(void *)(uintptr_t)address, size};
    return process_vm_readv(thread, &(struct iovec){data, size}, 1, &theirs, 1, 0) == (ssize_t)size;
}

static const char *proc_path(Stop *stop, const char *name)
{
    return arena_printf(&stop->arena, "/proc/%d/%s", stop->thread, name);
}

static const char *descriptor_path(Stop *stop, int fd)
{
    return arena_printf(&stop->arena, "/proc/%d/fd/%d", stop->thread, fd);
}

/* NULL if it starts at no folder. */
static const char *make_absolute(Stop *stop, int dirfd, const char *text)
{
    if (*text == '/')
        return arena_copy(&stop->arena, text);
    char folder[PATH_MAX] = "";
    const char *link = dirfd == AT_FDCWD ? proc_path(stop, "cwd") : descriptor_path(stop, dirfd);
    return readlink(link, folder, sizeof folder - 1) > 0 && *folder == '/'
               ? path_join(&stop->arena, folder, text)
               : NULL;
}

/* Reads a page at a time, because the one after the text's end may not be mapped. */
static const char *path_argument(Stop *stop, uint8_t dirfd, uint8_t place)
{
    char text[PATH_MAX + 1] = "";
    uint64_t address = argument(stop, place);
    for (size_t done = 0, size; done < PATH_MAX && !memchr(text, '\0', done); done += size) {
        size = MIN(PATH_MAX - done, SMALLEST_PAGE - (address + done) % SMALLEST_PAGE);
        if (!peek(stop->thread, address + done, text + done, size))
            return NULL;
    }
    for (size_t length = strlen(text); length > 1 && text[length - 1] == '/';)
        text[--length] = '\0';
    return *text ? make_absolute(stop, dirfd ? (int)argument(stop, dirfd) : AT_FDCWD, text) : NULL;
}

/* Only what can succeed is noted: a program looks in many places for each thing that it finds. */
static void note(Stop *stop, const char *path, unsigned uses)
{
    static const char *const its_own[] = {"/proc",       "/dev/fd",     "/dev/stdin",
                                          "/dev/stdout", "/dev/stderr", "/dev/pts"};
    for (size_t i = 0; path && i < COUNT(its_own); i++)
        if (path_within(path, its_own[i]))
            return;
    if (!path || (uses_of(stop->usage->files, path) & uses) == uses)
        return;
    int mode = uses & (USE_WRITE | USE_NAME) ? W_OK : F_OK;
    if (access(uses & USE_NAME ? path_parent(&stop->arena, path) : path, mode) == 0)
        uses_add(stop->usage->files, path, uses);
}

static bool exists(const char *path)
{
    return path && lstat(path, &(struct stat){0}) == 0;
}

static bool is_link(const char *path)
{
    struct stat info;
    return path && lstat(path, &info) == 0 && S_ISLNK(info.st_mode);
}

static void note_name(Stop *stop, const char *path, unsigned if_there)
{
    note(stop, path, exists(path) ? if_there : USE_NAME | USE_CREATED);
}

static void note_open(Stop *stop, const char *path, uint64_t flags)
{
    uint64_t mode = flags & O_ACCMODE;
    if (flags & O_CREAT && !exists(path))
        note(stop, path, USE_NAME | USE_CREATED);
    else if (flags & O_NOFOLLOW && is_link(path))
        return;
    else if (flags & O_PATH)
        note(stop, path, USE_STAT);
    else if (path && (mode == O_WRONLY || access(path, R_OK) == 0))
        note(stop, path, (mode == O_WRONLY ? 0 : USE_READ) | (mode == O_RDONLY ? 0 : USE_WRITE));
}

static void note_file_call(Stop *stop, const Signature *call)
{
    const char *path = path_argument(stop, call->dirfd, call->path);
    uint64_t flags = argument(stop, call->flags);
    bool spares_link = call->kind == LSTAT || call->kind == LINK || flags & AT_SYMLINK_NOFOLLOW;
    if (call->kind == OPEN || (call->kind == OPEN_HOW && peek(stop->thread, flags, &flags, 8)))
        note_open(stop, path, flags);
    else if (call->kind == CREATE)
        note_open(stop, path, O_CREAT | O_WRONLY);
    else if (call->kind == MAKE_NAME)
        note_name(stop, path, USE_STAT);
    else if (call->kind == REMOVE_NAME || call->kind == RENAME)
        note(stop, exists(path) ? path : NULL, USE_NAME);
    else if (!spares_link || !is_link(path))
        note(stop, path,
             call->kind == MODIFY    ? USE_WRITE
             : call->kind == EXECUTE ? USE_READ
                                     : USE_STAT);
    if (call->new_path)
        note_name(stop, path_argument(stop, call->new_dirfd, call->new_path), USE_NAME);
}

/* A copy of the descriptor in the first argument. A pidfd needs the id of the whole process. */
static int copy_socket(Stop *stop)
{
    AUTO_BUF Buf status = {0};
    best_effort(read_file_at(AT_FDCWD, proc_path(stop, "status"), &status, 64 * KIB));
    const char *line = strstr(buf_text(&status), "\nTgid:");
    AUTO_CLOSE int process =
        line ? process_watch((pid_t)strtol(line + strlen("\nTgid:"), NULL, 10)) : -1;
    return pidfd_getfd(process, (int)stop->arguments[0], 0);
}

static Channel channel_of(Stop *stop)
{
    struct stat info = {0};
    int fd = (int)stop->arguments[0];
    best_effort(stat(descriptor_path(stop, fd), &info));
    return (Channel){fd, S_ISSOCK(info.st_mode) ? info.st_ino : 0};
}

typedef union {
    SocketAddress internet;
    struct sockaddr_un local;
    char ended[sizeof(struct sockaddr_un) + 1];
} AnyAddress;

/*
 * These would look names up out of sight. With one letter of the path changed the connection fails,
 * and libc asks the name server itself, as it will inside.
 */
static bool divert_from_name_service(const Stop *stop, const char *path)
{
    if (!ends_with(path, "/nscd/socket") && !ends_with(path, "/io.systemd.Resolve"))
        return false;
    uint64_t letter = stop->arguments[1] + offsetof(struct sockaddr_un, sun_path) + 1;
    process_vm_writev(stop->thread, &(struct iovec){(char[]){'-'}, 1}, 1,
                      &(struct iovec){(void *)(uintptr_t)letter, 1}, 1, 0);
    return true;
}

static void note_address(Stop *stop, Kind kind, uint64_t place, uint64_t size)
{
    AnyAddress address = {.ended = ""};
    if (!place || !peek(stop->thread, place, &address, MIN((socklen_t)size, sizeof address.local)))
        return;
    int family = address.local.sun_family;
    const char *name = address.ended + offsetof(struct sockaddr_un, sun_path);
    if (family == AF_UNIX && *name && kind == BIND) {
        note_name(stop, make_absolute(stop, AT_FDCWD, name), USE_STAT);
    } else if (family == AF_UNIX && *name) {
        if (kind != CONNECT || !divert_from_name_service(stop, name))
            note(stop, make_absolute(stop, AT_FDCWD, name), USE_CONNECT);
    } else if ((family == AF_INET || family == AF_INET6) && kind != BIND) {
        AUTO_CLOSE int socket = copy_socket(stop);
        int type = SOCK_STREAM;
        best_effort(getsockopt(socket, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof type}));
        dials_note_peer(&stop->usage->dials, channel_of(stop), &address.internet, type);
    }
}

static void note_listener(Stop *stop)
{
    AUTO_CLOSE int socket = copy_socket(stop);
    AnyAddress address = {.ended = ""};
    if (getsockname(socket, &address.internet.any, &(socklen_t){sizeof address}) == 0 &&
        address.local.sun_family != AF_UNIX)
        dials_note_server(&stop->usage->dials, &address.internet);
}

/* Most reads and writes are of files, and the number alone tells so. */
static Peer peer_of(Stop *stop)
{
    Dials *dials = &stop->usage->dials;
    return dials_may_watch(dials, (int)stop->arguments[0]) ? dials_peer(dials, channel_of(stop))
                                                           : PEER_OTHER;
}

static void note_send(Stop *stop)
{
    char text[MAX_MESSAGE / 8] = "";
    if (peer_of(stop) == PEER_PROXY &&
        peek(stop->thread, stop->arguments[1], text, MIN(stop->arguments[2], sizeof text - 1)))
        dials_note_request(&stop->usage->dials, text);
}

static bool awaits_answer(Stop *stop, Kind kind)
{
    if (peer_of(stop) != PEER_NAME_SERVER)
        return false;
    uint64_t buffer = stop->arguments[1];
    struct msghdr message;
    if (kind == RECEIVE_MESSAGE &&
        !(peek(stop->thread, buffer, &message, sizeof message) &&
          peek(stop->thread, (uintptr_t)message.msg_iov, &buffer, sizeof buffer)))
        return false;
    return vec_push(&stop->usage->dials.readers, (Reader){stop->thread, buffer});
}

bool calls_note(Usage *usage, pid_t thread, uint32_t data, const uint64_t arguments[6])
{
    usage->has_32_bit |= data == OTHER_ABI;
    if (data >= COUNT(signatures))
        return false;
    CLEANUP(stop_free) Stop stop = {usage, thread, arguments};
    const Signature *call = &signatures[data];
    uint64_t flags = arguments[0];
    if (call->path)
        note_file_call(&stop, call);
    else if (call->kind == NEW_NAMESPACE ||
             (call->kind == CLONE3 && peek(thread, flags, &flags, 8)))
        usage->nests |= (flags & CLONE_NEWUSER) != 0;
    else if (call->kind == CONNECT || call->kind == BIND)
        note_address(&stop, call->kind, arguments[1], arguments[2]);
    else if (call->kind == LISTEN)
        note_listener(&stop);
    else if (call->kind == SEND_TO && arguments[4])
        note_address(&stop, call->kind, arguments[4], arguments[5]);
    else if (call->kind == SEND || call->kind == SEND_TO)
        note_send(&stop);
    return call->kind >= RECEIVE && awaits_answer(&stop, call->kind);
}

void calls_note_return(Usage *usage, pid_t thread, int64_t value)
{
    Dials *dials = &usage->dials;
    vec_each (reader, &dials->readers) {
        if (reader->thread != thread)
            continue;
        uint8_t answer[MAX_MESSAGE];
        if (value > 0 && value <= MAX_MESSAGE &&
            peek(thread, reader->buffer, answer, (size_t)value))
            dials_note_answer(dials, answer, (size_t)value);
        *reader = dials->readers.items[--dials->readers.count];
        return;
    }
}

void calls_note_program(Usage *usage, pid_t thread)
{
    CLEANUP(stop_free) Stop stop = {usage, thread};
    AUTO_BUF Buf words = {0};
    AUTO_BUF Buf maps = {0};
    /* After "#!", the first word is the interpreter as the script names it. */
    best_effort(read_file_at(AT_FDCWD, proc_path(&stop, "cmdline"), &words, 8 * MIB));
    if (*buf_text(&words) == '/')
        note(&stop, buf_text(&words), USE_READ);
    best_effort(read_file_at(AT_FDCWD, proc_path(&stop, "maps"), &maps, MIB));
    for (const char *at = buf_text(&maps); (at = strchr(at, '/')); at += strcspn(at, "\n"))
        note(&stop, arena_slice(&stop.arena, at, strcspn(at, "\n")), USE_READ);
}
