/* The latest refusals, each target once. */
#pragma once

#include "base/buf.h"
#include "base/vec.h"
#include "policy/network/verdict.h"

enum {
    MAX_DENIALS = 100
};

typedef struct {
    EndpointText target;
    VerdictText fix;
    uint64_t last_us;
} Denial;

typedef VEC(Denial) Denials;

void denials_add(Denials *denials, const char *target, const char *fix);
/* Packs a count, and that many pairs of a target and a fix. */
void denials_pack_since(const Denials *denials, uint64_t since_us, Buf *out);
