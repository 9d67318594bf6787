#include "helper/walls/linux/filter.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/syscall.h>

#include "base/util.h"

/* From linux/seccomp.h, which may be older than the kernel. */
enum {
    FLAG_WAIT_KILLABLE_RECV = 1 << 5
};

typedef struct {
    const struct sock_filter *code;
    size_t length;
} Compiled;

/* Defines `compiled[PIECE_COUNT]` and COMPILED_LENGTH, their sum. */
#include "filter_code.h"

static uint32_t filled_in(uint32_t value, unsigned pieces, uint64_t mark_key)
{
    switch (value) {
    case STAND_IN_INIT:
        return (uint32_t)getpid();
    case STAND_IN_KEY_HIGH:
        return (uint32_t)(mark_key >> 32);
    case STAND_IN_KEY_LOW:
        return (uint32_t)mark_key;
    case STAND_IN_NESTING:
        return pieces & PIECE(PIECE_NO_NESTING) ? SECCOMP_RET_ERRNO | EPERM : SECCOMP_RET_ALLOW;
    case STAND_IN_IPC:
        return pieces & PIECE(PIECE_SHARED_HOST) ? SECCOMP_RET_ERRNO | ENOSYS : SECCOMP_RET_ALLOW;
    default:
        return value;
    }
}

/* Where a piece would allow a call, it passes it on to the next. */
static void add_piece(struct sock_fprog *program, Piece piece, unsigned pieces, uint64_t mark_key)
{
    size_t length = compiled[piece].length;
    for (size_t i = 0; i < length; i++) {
        struct sock_filter step = compiled[piece].code[i];
        if (piece != PIECE_ALLOW_LIST && step.code == (BPF_RET | BPF_K) &&
            step.k == SECCOMP_RET_ALLOW)
            step = (struct sock_filter)BPF_STMT(BPF_JMP | BPF_JA, (uint32_t)(length - i - 1));
        step.k = filled_in(step.k, pieces, mark_key);
        program->filter[program->len++] = step;
    }
}

int filter_load(unsigned pieces, uint64_t mark_key)
{
    struct sock_filter code[COMPILED_LENGTH + 1];
    struct sock_fprog program = {.filter = code};
    add_piece(&program, PIECE_ALLOW_LIST, pieces, mark_key);
    for (Piece piece = 0; piece < PIECE_ALLOW_LIST; piece++)
        if (pieces & PIECE(piece))
            add_piece(&program, piece, pieces, mark_key);
    code[program.len++] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
    /* Before Linux 5.16 a filter also turned on a mitigation that slows all the work inside. */
    unsigned long flags = SECCOMP_FILTER_FLAG_SPEC_ALLOW;
    if (pieces & (PIECE(PIECE_PROXY_ONLY) | PIECES_THAT_ASK))
        flags |= SECCOMP_FILTER_FLAG_NEW_LISTENER;
    /* Without this, which Linux 5.19 brought, any signal would cut short a call that is under way.
     */
    unsigned long patient = pieces & PIECES_THAT_ASK ? FLAG_WAIT_KILLABLE_RECV : 0;
    long loaded = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags | patient, &program);
    if (loaded < 0 && errno == EINVAL && patient)
        loaded = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &program);
    explicit_bzero(code, sizeof code);
    return (int)loaded;
}
