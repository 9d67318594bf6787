/* Runs when hutch is built: compiles each piece of the filter, and prints them as C. */
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <sched.h>
#include <seccomp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "backend/linux/filter.h"
#include "backend/linux/filter_calls.h"

enum {
    IOPRIO_WHO_USER = 3,
    /* O_TMPFILE without O_DIRECTORY, whose value differs between architectures. */
    UNNAMED_FILE = O_TMPFILE & ~O_DIRECTORY,
};

typedef struct scmp_arg_cmp Test;

static scmp_filter_ctx context;

static void check(int result, const char *what)
{
    if (result >= 0)
        return;
    fprintf(stderr, "cannot compile the system call filter: %s: %s\n", what, strerror(-result));
    exit(1);
}

/* The kernel ignores the upper half of an `int` argument, so a test must too. */
static Test int_is(unsigned argument, uint32_t value)
{
    return (Test){argument, SCMP_CMP_MASKED_EQ, UINT32_MAX, value};
}

static Test has_bit(unsigned argument, uint32_t bit)
{
    return (Test){argument, SCMP_CMP_MASKED_EQ, bit, bit};
}

static void add_rule(uint32_t action, const char *names, const Test *tests, size_t count)
{
    while (*(names += strspn(names, " "))) {
        char name[64];
        int length = (int)strcspn(names, " ");
        snprintf(name, sizeof name, "%.*s", length, names);
        names += length;
        int number = seccomp_syscall_resolve_name(name);
        if (number != __NR_SCMP_ERROR)
            check(seccomp_rule_add_array(context, action, number, (unsigned)count, tests), name);
    }
}

#define answer(errnum, names) add_rule(SCMP_ACT_ERRNO(errnum), names, NULL, 0)
#define answer_if(errnum, names, ...)                                                              \
    add_rule(SCMP_ACT_ERRNO(errnum), names, (Test[]){__VA_ARGS__},                                 \
             sizeof((Test[]){__VA_ARGS__}) / sizeof(Test))

/* A command has the init's uid, which is all that the kernel asks for these. */
static void protect_init(void)
{
    answer_if(EPERM, "prlimit64", int_is(0, STAND_IN_INIT));
    answer_if(EPERM, "sched_setaffinity sched_setattr sched_setparam sched_setscheduler",
              int_is(0, STAND_IN_INIT));
    answer_if(EPERM, "setpriority ioprio_set", int_is(1, STAND_IN_INIT));
    answer_if(EPERM, "setpriority", int_is(0, PRIO_USER));
    answer_if(EPERM, "ioprio_set", int_is(0, IOPRIO_WHO_USER));
}

static void limit_socket_families(void)
{
    const char *calls = "socket socketpair";
    answer_if(EAFNOSUPPORT, calls, {0, SCMP_CMP_GT, AF_NETLINK, 0});
    for (uint64_t family = 0; family < AF_NETLINK; family++)
        if (family != AF_UNIX && family != AF_INET && family != AF_INET6)
            answer_if(EAFNOSUPPORT, calls, {0, SCMP_CMP_EQ, family, 0});
}

static void add_base(void)
{
    answer_if(EPERM, "ioctl", int_is(1, TIOCSTI));
    answer_if(EPERM, "ioctl", int_is(1, TIOCLINUX));
    protect_init();
    limit_socket_families();
}

/* prlimit64 has four arguments; the init passes its key as a fifth. */
static void add_marks(void)
{
    uint64_t key = (uint64_t)STAND_IN_KEY_HIGH << 32 | STAND_IN_KEY_LOW;
    answer_if(EPERM, "setrlimit", int_is(0, RLIMIT_LOCKS));
    answer_if(EPERM, "prlimit64", int_is(1, RLIMIT_LOCKS), {2, SCMP_CMP_NE, 0, 0},
              {4, SCMP_CMP_NE, key, 0});
}

static void add_no_nesting(void)
{
    answer_if(EPERM, "clone unshare", has_bit(0, CLONE_NEWUSER));
    answer(EPERM, nesting_calls);
}

/*
 * Programs that see uid 0 give files away (tar, cp -p), and fail if they cannot; so that succeeds
 * and does nothing. A setuid file would be root's for anyone on the host to run.
 */
static void add_root(void)
{
    answer(0, "chown fchown fchownat lchown");
    answer_if(EPERM, "chmod fchmod creat mknod", has_bit(1, S_ISUID));
    answer_if(EPERM, "fchmodat fchmodat2 mknodat", has_bit(2, S_ISUID));
    const uint32_t creating[] = {O_CREAT, UNNAMED_FILE};
    for (size_t i = 0; i < 2; i++) {
        answer_if(EPERM, "open", has_bit(1, creating[i]), has_bit(2, S_ISUID));
        answer_if(EPERM, "openat", has_bit(2, creating[i]), has_bit(3, S_ISUID));
    }
    answer(ENOSYS, "openat2");
}

/* File capabilities are attributes, and would hold on the host. */
static void add_root_nesting(void)
{
    answer(EOPNOTSUPP, "setxattr lsetxattr fsetxattr");
}

static void add_allow_list(void)
{
    add_rule(SCMP_ACT_ALLOW, allowed_calls, NULL, 0);
    add_rule(SCMP_ACT_ALLOW, ipc_calls, NULL, 0);
    add_rule(SCMP_ACT_ALLOW, nesting_calls, NULL, 0);
    answer(EPERM, refused_calls);
}

static void (*const pieces[PIECE_COUNT])(void) = {
    [PIECE_BASE] = add_base,
    [PIECE_MARKS] = add_marks,
    [PIECE_NO_NESTING] = add_no_nesting,
    [PIECE_ROOT] = add_root,
    [PIECE_ROOT_NESTING] = add_root_nesting,
    [PIECE_ALLOW_LIST] = add_allow_list,
};

static void begin(Piece piece, uint32_t architecture)
{
    context = seccomp_init(piece == PIECE_ALLOW_LIST ? SCMP_ACT_ERRNO(ENOSYS) : SCMP_ACT_ALLOW);
    check(context ? 0 : -ENOMEM, "start");
    if (architecture != seccomp_arch_native()) {
        check(seccomp_arch_add(context, architecture), "add the architecture");
        check(seccomp_arch_remove(context, SCMP_ARCH_NATIVE), "drop our own architecture");
    }
    /* Calls of another ABI have other numbers, so that no rule here would hold for them. */
    check(seccomp_attr_set(context, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_ERRNO(ENOSYS)), "other ABIs");
    if (piece == PIECE_ALLOW_LIST)
        check(seccomp_attr_set(context, SCMP_FLTATR_CTL_OPTIMIZE, 2), "make a binary tree");
}

static size_t print_piece(Piece piece, uint32_t architecture)
{
    begin(piece, architecture);
    pieces[piece]();
    FILE *code = tmpfile();
    check(code ? seccomp_export_bpf(context, fileno(code)) : -errno, "export");
    check(fseek(code, 0, SEEK_SET) < 0 ? -errno : 0, "read the export");
    seccomp_release(context);

    size_t length = 0;
    printf("static const struct sock_filter piece_%d[] = {\n", piece);
    for (struct sock_filter step; fread(&step, sizeof step, 1, code) == 1; length++)
        printf("    {0x%x, %u, %u, 0x%x},\n", step.code, step.jt, step.jf, step.k);
    printf("};\n");
    fclose(code);
    return length;
}

int main(int argc, char **argv)
{
    uint32_t architecture = argc == 2 ? seccomp_arch_resolve_name(argv[1]) : 0;
    check(architecture ? 0 : -EINVAL, "name the architecture");
    size_t total = 0;
    for (Piece piece = 0; piece < PIECE_COUNT; piece++)
        total += print_piece(piece, architecture);
    printf("#define COMPILED_LENGTH %zu\nstatic const Compiled compiled[] = {\n", total);
    for (Piece piece = 0; piece < PIECE_COUNT; piece++)
        printf("    {piece_%d, COUNT(piece_%d)},\n", piece, piece);
    printf("};\n");
    return fflush(stdout) == 0 ? 0 : 1;
}
