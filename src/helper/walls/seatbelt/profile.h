/*
 * A sandbox as a Seatbelt profile, which is a program in Scheme. Nothing of the user's is ever part
 * of its text: every path is a parameter, which Seatbelt takes as a string and does not parse.
 */
#pragma once

#include "base/arena.h"
#include "wire/protocol.h"

enum {
    SEATBELT_MAX_PATH = 1023, /* Darwin's PATH_MAX, less the NUL */
    SEATBELT_MAX_PATHS = 4096,
};

typedef struct {
    Buf text;
    Strings parameters; /* names and values in turn, and then NULL */
    Arena arena;
} SeatbeltProfile;

/* The Setup's entries are those of in_place_begin. `proxy_port` is 0 without network rules. */
int seatbelt_profile(const Setup *setup, int proxy_port, SeatbeltProfile *profile, Error *err);
void seatbelt_profile_free(SeatbeltProfile *profile);

/* The name of a Mach service that does not exist, and that this sandbox alone may look up. */
const char *seatbelt_badge(const Setup *setup, Arena *arena);
