/* Runs when hutch is built: compiles each piece of the filter, and prints them as C. */
#include <errno.h>
#include <fcntl.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <netinet/in.h>
#include <sched.h>
#include <seccomp.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "helper/walls/linux/filter.h"
#include "helper/walls/linux/filter_calls.h"

enum {
    NAME_SIZE = 64,
    CALL_NUMBERS = 1024,
    LIKELY_CALLS = 480,
    /* From which libseccomp knows SCMP_ACT_NOTIFY; the kernel that builds need not. */
    NOTIFY_API = 6,
    SOCKET_TYPE_BITS = 0xf,
    IOPRIO_WHO_USER = 3,
    /* O_TMPFILE without O_DIRECTORY, whose value differs between architectures. */
    UNNAMED_FILE = O_TMPFILE & ~O_DIRECTORY,
};

typedef struct scmp_arg_cmp Test;
typedef struct sock_filter Step;

typedef enum {
    UNKNOWN,
    ALLOWED,
    REFUSED,
    FOR_NESTING,
    FOR_IPC,
    DEPENDS, /* some piece has a rule for it */
} Verdict;

static uint32_t architecture;
static scmp_filter_ctx context;
static Verdict verdicts[CALL_NUMBERS];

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

/* Moves past the first of some names, and copies it. False once there is none. */
static bool next_name(const char **names, char name[NAME_SIZE])
{
    *names += strspn(*names, " ");
    int length = (int)strcspn(*names, " ");
    snprintf(name, NAME_SIZE, "%.*s", length, *names);
    *names += length;
    return length > 0;
}

/* Only those that have the verdict `from`, so that a rule cannot allow what no list does. */
static void change_verdict(const char *names, Verdict from, Verdict to)
{
    for (char name[NAME_SIZE]; next_name(&names, name);) {
        int number = seccomp_syscall_resolve_name_arch(architecture, name);
        if (number >= 0 && number < CALL_NUMBERS && verdicts[number] == from)
            verdicts[number] = to;
    }
}

static void add_rule(uint32_t action, const char *names, const Test *tests, size_t count)
{
    change_verdict(names, ALLOWED, DEPENDS);
    for (char name[NAME_SIZE]; next_name(&names, name);) {
        int number = seccomp_syscall_resolve_name(name);
        /*
         * Given a rule for a call that the architecture lacks, such as unlink on aarch64,
         * libseccomp 2.5.4 can leave out the step that loads the call's number. No rule then holds.
         */
        if (seccomp_syscall_resolve_name_arch(architecture, name) >= 0)
            check(seccomp_rule_add_array(context, action, number, (unsigned)count, tests), name);
    }
}

#define answer(errnum, names) add_rule(SCMP_ACT_ERRNO(errnum), names, NULL, 0)
#define act_if(action, names, ...)                                                                 \
    add_rule(action, names, (Test[]){__VA_ARGS__}, sizeof((Test[]){__VA_ARGS__}) / sizeof(Test))
#define answer_if(errnum, names, ...) act_if(SCMP_ACT_ERRNO(errnum), names, __VA_ARGS__)
#define ask_if(names, ...) act_if(SCMP_ACT_NOTIFY, names, __VA_ARGS__)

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

/*
 * Asking for one makes the kernel load its code: SCTP, DCCP, L2TP, SMC, MPTCP and so on. TCP, UDP,
 * ICMP and all of netlink's have numbers below 64.
 */
static void limit_protocols(void)
{
    for (uint32_t bit = 64; bit <= 256; bit *= 2)
        answer_if(EPROTONOSUPPORT, "socket socketpair", has_bit(2, bit));
    answer_if(EPROTONOSUPPORT, "socket socketpair", int_is(2, IPPROTO_DCCP));
    /* With protocol 0, these types choose SCTP and DCCP. */
    const uint32_t families[] = {AF_INET, AF_INET6};
    for (size_t i = 0; i < 2; i++)
        for (uint64_t type = SOCK_SEQPACKET; type <= SOCK_DCCP; type++)
            answer_if(EPROTONOSUPPORT, "socket socketpair", int_is(0, families[i]),
                      {1, SCMP_CMP_MASKED_EQ, SOCKET_TYPE_BITS, type});
}

/*
 * The owner of a subvolume may take a snapshot, which has none of the mounts that hide its parts.
 * Neither read-only mounts nor Landlock keep subvolumes from being made or destroyed.
 */
static void refuse_subvolumes(void)
{
    /* The type and number of each request; the upper half is the size of its argument. */
    static const uint16_t requests[] = {
        0x9401, 0x9417, /* Btrfs: SNAP_CREATE and its second version */
        0x940e, 0x9418, /* SUBVOL_CREATE */
        0x940f, 0x943f, /* SNAP_DESTROY */
        0xbc10, 0xbc11, /* bcachefs: SUBVOLUME_CREATE and _DESTROY */
    };
    for (size_t i = 0; i < sizeof requests / sizeof *requests; i++)
        answer_if(EPERM, "ioctl", {1, SCMP_CMP_MASKED_EQ, UINT16_MAX, requests[i]});
}

static void add_base(void)
{
    answer_if(EPERM, "ioctl", int_is(1, TIOCSTI));
    answer_if(EPERM, "ioctl", int_is(1, TIOCLINUX));
    /* It would load the code of any line discipline. */
    answer_if(EPERM, "ioctl", int_is(1, TIOCSETD));
    refuse_subvolumes();
    protect_init();
    limit_socket_families();
    limit_protocols();
}

/* The init passes its key as a sixth argument: see os/linux/keyed.h. */
static Test lacks_key(void)
{
    return (Test){5, SCMP_CMP_NE, (uint64_t)STAND_IN_KEY_HIGH << 32 | STAND_IN_KEY_LOW, 0};
}

static void add_marks(void)
{
    answer_if(EPERM, "setrlimit", int_is(0, RLIMIT_LOCKS));
    answer_if(EPERM, "prlimit64", int_is(1, RLIMIT_LOCKS), {2, SCMP_CMP_NE, 0, 0}, lacks_key());
}

static void add_no_nesting(void)
{
    answer_if(EPERM, "clone", has_bit(0, CLONE_NEWUSER));
    answer_if(EPERM, "unshare", has_bit(0, CLONE_NEWUSER), lacks_key());
}

static void add_no_unshare(void)
{
    answer_if(EPERM, "unshare", has_bit(0, CLONE_NEWUSER));
}

static void refuse_creating_with(uint32_t mode_bit)
{
    answer_if(EPERM, "creat mknod", has_bit(1, mode_bit));
    answer_if(EPERM, "mknodat", has_bit(2, mode_bit));
    const uint32_t creating[] = {O_CREAT, UNNAMED_FILE};
    for (size_t i = 0; i < 2; i++) {
        answer_if(EPERM, "open", has_bit(1, creating[i]), has_bit(2, mode_bit));
        answer_if(EPERM, "openat", has_bit(2, creating[i]), has_bit(3, mode_bit));
    }
}

/* Programs that see uid 0 give files away (tar, cp -p), and fail if they cannot. */
static void add_keeps_owners(void)
{
    answer(0, "chown fchown fchownat lchown");
}

static void add_keeps_ids(void)
{
    answer(0, "setuid setreuid setresuid setfsuid setgid setregid setresgid setfsgid setgroups");
}

/* Packages have setuid programs, and must install all the same. */
static void add_ask_setuid(void)
{
    ask_if("chmod fchmod", has_bit(1, S_ISUID));
    ask_if("fchmodat fchmodat2", has_bit(2, S_ISUID));
    for (uint32_t bit = S_ISGID; bit <= S_ISUID; bit *= 2) {
        ask_if("open", has_bit(1, O_CREAT), has_bit(2, bit));
        ask_if("openat", has_bit(2, O_CREAT), has_bit(3, bit));
    }
}

/* A setuid file would be its owner's for anyone on the host to run. */
static void add_no_setuid(void)
{
    answer_if(EPERM, "chmod fchmod", has_bit(1, S_ISUID));
    answer_if(EPERM, "fchmodat fchmodat2", has_bit(2, S_ISUID));
    refuse_creating_with(S_ISUID);
}

static void add_no_openat2(void)
{
    answer_if(ENOSYS, "openat2", lacks_key());
}

static void add_ask_setgid(void)
{
    ask_if("chmod fchmod", has_bit(1, S_ISGID));
    ask_if("fchmodat fchmodat2", has_bit(2, S_ISGID), lacks_key());
    /* While the init dies its listener is free, and a command's own could let those calls through.
     */
    answer_if(EBUSY, "seccomp", int_is(0, SECCOMP_SET_MODE_FILTER),
              has_bit(1, SECCOMP_FILTER_FLAG_NEW_LISTENER));
}

static void add_ask_rename(void)
{
    ask_if("rename renameat renameat2", lacks_key());
}

static void add_ask_rmdir(void)
{
    ask_if("rmdir", lacks_key());
    ask_if("unlinkat", int_is(2, AT_REMOVEDIR), lacks_key());
}

/* Only in the form of Go's os.Chtimes. tar and cp use others. */
static void add_ask_times(void)
{
    ask_if("utimensat", int_is(0, (uint32_t)AT_FDCWD), int_is(3, 0), lacks_key());
}

/* And making a file anew, which is the other half of replacing it. */
static void add_ask_remove(void)
{
    ask_if("unlink", lacks_key());
    ask_if("unlinkat", int_is(2, 0), lacks_key());
    ask_if("open", has_bit(1, O_CREAT | O_EXCL), lacks_key());
    ask_if("openat", has_bit(2, O_CREAT | O_EXCL), lacks_key());
}

/* Also without the group's execute bit, which an ACL could add later. mkdir ignores the bit. */
static void add_no_setgid(void)
{
    answer_if(EPERM, "chmod fchmod", has_bit(1, S_ISGID));
    answer_if(EPERM, "fchmodat fchmodat2", has_bit(2, S_ISGID), lacks_key());
    refuse_creating_with(S_ISGID);
}

/*
 * Here the init shares its commands' Landlock domain. Whoever kills it ends the sandbox, so
 * refusing the plainest ways only spares a workspace the accident.
 */
static void add_shared_host(void)
{
    answer_if(EPERM, "prlimit64", {0, SCMP_CMP_NE, 0, 0}, {2, SCMP_CMP_NE, 0, 0}, lacks_key());
    answer_if(EPERM, "kill tkill tgkill", int_is(0, STAND_IN_INIT));
    answer_if(EPERM, "kill", int_is(0, (uint32_t)-1));
}

static void add_no_internet(void)
{
    answer_if(EACCES, "socket", int_is(0, AF_INET));
    answer_if(EACCES, "socket", int_is(0, AF_INET6));
}

static void add_proxy_only(void)
{
    ask_if("socket", int_is(0, AF_INET));
    answer_if(EAFNOSUPPORT, "socket", int_is(0, AF_INET6));
    /* This connects without Landlock's noticing. */
    answer_if(EOPNOTSUPP, "sendto sendmmsg", has_bit(3, MSG_FASTOPEN));
    answer_if(EOPNOTSUPP, "sendmsg", has_bit(2, MSG_FASTOPEN));
}

/* One of a pair of datagram sockets can still send to any path. */
static void add_no_unix(void)
{
    answer_if(EACCES, "socket", int_is(0, AF_UNIX));
    answer_if(EACCES, "socketpair", {1, SCMP_CMP_MASKED_EQ, SOCKET_TYPE_BITS, SOCK_DGRAM});
    answer_if(EACCES, "socketpair", {1, SCMP_CMP_MASKED_EQ, SOCKET_TYPE_BITS, SOCK_RAW});
}

/*
 * A fork's memory belongs to the user namespace in which its program was executed. The init has no
 * capability there, so a fork that ceased to be dumpable could hide from the watchdog.
 */
static void add_stays_dumpable(void)
{
    answer_if(0, "prctl", int_is(0, PR_SET_DUMPABLE), {1, SCMP_CMP_EQ, 0, 0});
}

static void (*const pieces[PIECE_ALLOW_LIST])(void) = {
    [PIECE_BASE] = add_base,
    [PIECE_MARKS] = add_marks,
    [PIECE_NO_NESTING] = add_no_nesting,
    [PIECE_NO_UNSHARE] = add_no_unshare,
    [PIECE_KEEPS_OWNERS] = add_keeps_owners,
    [PIECE_KEEPS_IDS] = add_keeps_ids,
    [PIECE_ASK_SETUID] = add_ask_setuid,
    [PIECE_NO_SETUID] = add_no_setuid,
    [PIECE_NO_OPENAT2] = add_no_openat2,
    [PIECE_ASK_SETGID] = add_ask_setgid,
    [PIECE_NO_SETGID] = add_no_setgid,
    [PIECE_ASK_RENAME] = add_ask_rename,
    [PIECE_ASK_RMDIR] = add_ask_rmdir,
    [PIECE_ASK_TIMES] = add_ask_times,
    [PIECE_ASK_REMOVE] = add_ask_remove,
    [PIECE_SHARED_HOST] = add_shared_host,
    [PIECE_NO_INTERNET] = add_no_internet,
    [PIECE_PROXY_ONLY] = add_proxy_only,
    [PIECE_NO_UNIX] = add_no_unix,
    [PIECE_STAYS_DUMPABLE] = add_stays_dumpable,
};

static size_t printed;

static void print_step(struct sock_filter step)
{
    printf("    {0x%x, %u, %u, 0x%x},\n", step.code, step.jt, step.jf, step.k);
    printed++;
}

static void print_rules(Piece piece)
{
    context = seccomp_init(SCMP_ACT_ALLOW);
    check(context ? 0 : -ENOMEM, "start");
    if (architecture != seccomp_arch_native()) {
        check(seccomp_arch_add(context, architecture), "add the architecture");
        check(seccomp_arch_remove(context, SCMP_ARCH_NATIVE), "drop our own architecture");
    }
    check(seccomp_attr_set(context, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_ERRNO(ENOSYS)), "other ABIs");
    pieces[piece]();
    FILE *code = tmpfile();
    check(code ? seccomp_export_bpf(context, fileno(code)) : -errno, "export");
    check(fseek(code, 0, SEEK_SET) < 0 ? -errno : 0, "read the export");
    seccomp_release(context);
    for (struct sock_filter step; fread(&step, sizeof step, 1, code) == 1;)
        print_step(step);
    fclose(code);
}

/* How many tests it takes to tell these numbers apart. The last of the table stands for all above.
 */
static unsigned tests_within(unsigned first, unsigned last)
{
    unsigned count = 0;
    for (unsigned number = first; number < last; number++)
        count += verdicts[number] != verdicts[number + 1];
    return count;
}

/* The change of verdict nearest to the middle of the calls that exist. */
static unsigned split_of(unsigned first, unsigned last)
{
    unsigned middle = (first + (last < LIKELY_CALLS ? last : LIKELY_CALLS)) / 2;
    unsigned best = last;
    for (unsigned number = first; number < last; number++)
        if (verdicts[number] != verdicts[number + 1] &&
            (best == last || abs((int)(number - middle)) < abs((int)(best - middle))))
            best = number;
    return best;
}

/* `after` tests follow this subtree, and then comes one step for each verdict. */
// NOLINTNEXTLINE(misc-no-recursion): as deep as the tree
static void print_tests(unsigned first, unsigned last, unsigned after)
{
    if (tests_within(first, last) == 0)
        return;
    unsigned split = split_of(first, last);
    unsigned low = tests_within(first, split);
    unsigned high = tests_within(split + 1, last);
    unsigned to_verdicts = low + high + after;
    print_step((Step)BPF_JUMP(BPF_JMP | BPF_JGT | BPF_K, split,
                              high ? low : to_verdicts + verdicts[last],
                              low ? 0 : to_verdicts + verdicts[first]));
    print_tests(first, split, high + after);
    print_tests(split + 1, last, after);
}

/*
 * Calls of another ABI have other numbers, so that no rule here would hold for them. A 32-bit
 * program, known by its addresses, could not even exit. It gets SIGSYS, by which hutch can name it.
 */
static void print_abi_check(void)
{
    uint32_t upper_half = offsetof(struct seccomp_data, instruction_pointer) +
                          (architecture & __AUDIT_ARCH_LE ? sizeof(uint32_t) : 0);
    print_step((Step)BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, arch)));
    print_step((Step)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, architecture, 4, 0));
    print_step((Step)BPF_STMT(BPF_LD | BPF_W | BPF_ABS, upper_half));
    print_step((Step)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, 0, 0, 1));
    print_step((Step)BPF_STMT(BPF_RET | BPF_K, SCMP_ACT_KILL_PROCESS));
    print_step((Step)BPF_STMT(BPF_RET | BPF_K, SCMP_ACT_ERRNO(ENOSYS)));
}

/*
 * When it loads a filter, the kernel runs it on every call number, to note those that are always
 * allowed. That takes longer than anything else in a launch unless each is decided in a few steps.
 * libseccomp would test calls one by one, so this builds a tree over ranges with one verdict.
 */
static void print_allow_list(void)
{
    unsigned tests = tests_within(0, CALL_NUMBERS - 1);
    check(tests + DEPENDS < UINT8_MAX ? 0 : -E2BIG, "jump past the tests");
    print_abi_check();
    print_step((Step)BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)));
    print_tests(0, CALL_NUMBERS - 1, 0);
    const uint32_t answers[DEPENDS] = {
        [UNKNOWN] = SCMP_ACT_ERRNO(ENOSYS), [ALLOWED] = SCMP_ACT_ALLOW,
        [REFUSED] = SCMP_ACT_ERRNO(EPERM),  [FOR_NESTING] = STAND_IN_NESTING,
        [FOR_IPC] = STAND_IN_IPC,
    };
    for (Verdict verdict = 0; verdict < DEPENDS; verdict++)
        print_step((Step)BPF_STMT(BPF_RET | BPF_K, answers[verdict]));
}

int main(int argc, char **argv)
{
    architecture = argc == 2 ? seccomp_arch_resolve_name(argv[1]) : 0;
    check(architecture ? 0 : -EINVAL, "name the architecture");
    check(seccomp_api_set(NOTIFY_API), "choose the API level");
    change_verdict(allowed_calls, UNKNOWN, ALLOWED);
    change_verdict(refused_calls, UNKNOWN, REFUSED);
    change_verdict(nesting_calls, UNKNOWN, FOR_NESTING);
    change_verdict(ipc_calls, UNKNOWN, FOR_IPC);
    for (Piece piece = 0; piece < PIECE_COUNT; piece++) {
        printf("static const struct sock_filter piece_%d[] = {\n", piece);
        if (piece == PIECE_ALLOW_LIST)
            print_allow_list();
        else
            print_rules(piece);
        printf("};\n");
    }
    printf("#define COMPILED_LENGTH %zu\nstatic const Compiled compiled[] = {\n", printed);
    for (Piece piece = 0; piece < PIECE_COUNT; piece++)
        printf("    {piece_%d, COUNT(piece_%d)},\n", piece, piece);
    printf("};\n");
    return fflush(stdout) == 0 ? 0 : 1;
}
