#include "helper/builtin/envd.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/io.h"
#include "base/pack.h"
#include "base/path.h"
#include "os/socket.h"
#include "wire/frame.h"
#include "wire/stream.h"

/* The init cannot look names up. E2B calls the sandbox's account "user". */
static void pack_account(Buf *out, unsigned id, unsigned own)
{
    char number[16];
    snprintf(number, sizeof number, "%u", id);
    pack_text(out, id == 0 ? "root" : id == own ? "user" : number);
}

int pack_whole_entry(Buf *out, const char *path, const char *name)
{
    struct stat own;
    struct stat target;
    if (lstat(path, &own) < 0 || pack_entry(out, AT_FDCWD, path, name, AT_SYMLINK_NOFOLLOW) < 0)
        return -1;
    pack_account(out, own.st_uid, getuid());
    pack_account(out, own.st_gid, getgid());
    pack_number(out, S_ISLNK(own.st_mode) && stat(path, &target) == 0 ? target.st_mode : 0);
#ifdef __linux__
    pack_labels(out, path);
#else
    pack_texts(out, &(Strings){0});
#endif
    return 0;
}

static int send_entry(const char *path, const char *name)
{
    AUTO_BUF Buf out = {0};
    if (pack_whole_entry(&out, path, name) < 0)
        return -1;
    errno = ENOMEM;
    return out.failed ? -1 : stream_write(STREAM_FD, out.data, out.size);
}

static int read_names(const char *folder, Arena *arena, Strings *names)
{
    AUTO_DIR DIR *listing = open_listing(AT_FDCWD, folder);
    if (!listing)
        return -1;
    for (struct dirent *entry; (entry = next_entry(listing));)
        vec_push(names, arena_copy(arena, entry->d_name));
    strings_sort(names);
    errno = ENOMEM;
    return names->failed || arena->failed ? -1 : 0;
}

/* What vanishes meanwhile, or lies in a folder that we may not enter, is left out. */
static bool can_be_skipped(void)
{
    return errno == ENOENT || errno == EACCES;
}

/* NOLINTNEXTLINE(misc-no-recursion): no deeper than `depth` */
static int send_entries(const char *top, const char *below, long depth)
{
    AUTO_ARENA Arena arena = {0};
    AUTO_VEC Strings names = {0};
    if (read_names(path_join(&arena, top, below), &arena, &names) < 0)
        return *below && can_be_skipped() ? 0 : -1;
    vec_each (each, &names) {
        const char *name = *below ? path_join(&arena, below, *each) : *each;
        const char *path = path_join(&arena, top, name);
        struct stat info;
        if (send_entry(path, name) < 0 && !can_be_skipped())
            return -1;
        if (depth > 1 && lstat(path, &info) == 0 && S_ISDIR(info.st_mode) &&
            send_entries(top, name, depth - 1) < 0)
            return -1;
    }
    return 0;
}

int builtin_entries(const char *const *argv)
{
    long depth = strtol(argv[2], NULL, 10);
    return (depth ? send_entries(argv[1], "", depth) : send_entry(argv[1], "")) < 0 ? errno : 0;
}

static int connect_to(const void *address, socklen_t size)
{
    AUTO_CLOSE int fd = socket_make(((const struct sockaddr *)address)->sa_family, SOCK_STREAM);
    return fd < 0 || connect(fd, address, size) < 0 ? -1 : take_fd(&fd);
}

/* Node's servers listen on ::1 alone when they are told "localhost". */
int builtin_connect(const char *const *argv)
{
    in_port_t port = htons((in_port_t)strtoul(argv[1], NULL, 10));
    struct sockaddr_in four = {
        .sin_family = AF_INET, .sin_port = port, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    struct sockaddr_in6 six = {
        .sin6_family = AF_INET6, .sin6_port = port, .sin6_addr = IN6ADDR_LOOPBACK_INIT};
    AUTO_CLOSE int fd = connect_to(&four, sizeof four);
    int first_problem = errno;
    if (fd < 0 && (fd = connect_to(&six, sizeof six)) < 0)
        return first_problem;
    return frame_send(STREAM_FD, 0, NULL, &fd, 1) < 0 ? errno : 0;
}
