/*
 * Each sandbox has two tokens of its own, which clients get when they create it or connect. They
 * are hashes of the server's, so they are checked without a look at the sandbox, and cannot be
 * turned into it or into another sandbox's.
 */
#pragma once

#include "http/e2b/e2b.h"

typedef enum {
    TOKEN_ACCESS,  /* opens all of the sandbox */
    TOKEN_TRAFFIC, /* opens its ports; and its contexts, for which Python's client sends no other */
} SandboxTokenKind;

HttpToken sandbox_token(const Site *site, const char *sandbox, SandboxTokenKind kind);
/* Whether the header holds any token of ours, which a server inside must never see. */
bool header_has_token(const HttpCall *call, const HttpField *header);
