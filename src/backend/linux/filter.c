#include "backend/linux/filter.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/syscall.h>

#include "base/util.h"

typedef struct {
    const struct sock_filter *code;
    size_t length;
} Compiled;

/* Defines `compiled[PIECE_COUNT]` and COMPILED_LENGTH, their sum. */
#include "filter_code.h"

static uint32_t filled_in(uint32_t value, uint64_t mark_key)
{
    switch (value) {
    case STAND_IN_INIT:
        return (uint32_t)getpid();
    case STAND_IN_KEY_HIGH:
        return (uint32_t)(mark_key >> 32);
    case STAND_IN_KEY_LOW:
        return (uint32_t)mark_key;
    default:
        return value;
    }
}

static size_t add_piece(struct sock_filter *out, Piece piece, uint64_t mark_key)
{
    size_t length = compiled[piece].length;
    for (size_t i = 0; i < length; i++) {
        out[i] = compiled[piece].code[i];
        if (BPF_CLASS(out[i].code) == BPF_JMP)
            out[i].k = filled_in(out[i].k, mark_key);
        else if (piece != PIECE_ALLOW_LIST && out[i].code == (BPF_RET | BPF_K) &&
                 out[i].k == SECCOMP_RET_ALLOW)
            out[i] = (struct sock_filter)BPF_STMT(BPF_JMP | BPF_JA, (uint32_t)(length - i - 1));
    }
    return length;
}

int filter_load(unsigned pieces, uint64_t mark_key)
{
    struct sock_filter code[COMPILED_LENGTH];
    struct sock_fprog program = {.filter = code};
    pieces |= PIECE(PIECE_ALLOW_LIST);
    for (Piece piece = 0; piece < PIECE_COUNT; piece++)
        if (pieces & PIECE(piece))
            program.len += (unsigned short)add_piece(code + program.len, piece, mark_key);
    /* Before Linux 5.16 a filter also turned on a mitigation that slows all the work inside. */
    unsigned long flags = SECCOMP_FILTER_FLAG_SPEC_ALLOW;
    flags |= pieces & PIECE(PIECE_PROXY_ONLY) ? SECCOMP_FILTER_FLAG_NEW_LISTENER : 0;
    long loaded = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &program);
    explicit_bzero(code, sizeof code);
    return (int)loaded;
}
