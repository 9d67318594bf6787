/* The latest refusals, each target once. */
#pragma once

#include "base/buf.h"
#include "base/vec.h"
#include "policy/network/verdict.h"

enum {
    MAX_DENIALS = 100
};

typedef struct {
    const char *kind;
    char target[512];
    char fix[768];
    uint64_t last_us;
} Denial;

typedef VEC(Denial) Denials;

void denials_add(Denials *denials, const char *target, const char *fix);
/* For a request, or for a connection whose requests are read. */
void denials_add_http(Denials *denials, const char *target, const char *fix);
/* Packs a count, and that many triples of a kind, a target and a fix. */
void denials_pack_since(const Denials *denials, uint64_t since_us, Buf *out);
