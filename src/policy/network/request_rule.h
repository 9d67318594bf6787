/* One --allow-http or --deny-http, and the ways in which a server may read a request's path. */
#pragma once

#include "base/buf.h"
#include "policy/network/rule.h"

enum {
    METHOD_MAX_LENGTH = 24,
    REQUEST_RULE_MAX_LENGTH = 1000,
};

/* What a rule calls a request that opens a WebSocket. It is a GET, but data then goes both ways. */
#define METHOD_WEBSOCKET "WEBSOCKET"

typedef struct {
    const char *text;   /* the one spelling, which request_rule_parse reads back */
    const char *method; /* in upper case. Here and in the path, "*" matches anything */
    Rule host;
    const char *path; /* with its escapes decoded */
} RequestRule;

/* Takes "METHOD HOST[:PORT][/PATH]", where the second word may also be a URL. */
int request_rule_parse(Arena *arena, const char *text, bool denies, RequestRule *out, Error *err);
/* Whether the text starts with a method and a space, as no host rule and no usual path does. */
bool request_rule_is_meant(const char *text);

/* Start it as {0}. */
typedef struct {
    Buf sent;   /* as it came, but without "." and ".." segments: what the server is given */
    Buf strict; /* that, decoded */
    Buf loose;  /* decoded twice, with "\" as "/", and then without ";parameters", "//" and dots */
    /* Servers that decode and split in different orders could take it to any place at all. */
    bool is_ambiguous;
} RequestPath;

/* Takes a path without its query. Returns false if it does not start with "/", or hides a NUL. */
bool request_path_read(RequestPath *path, const char *text, size_t size);
void request_path_free(RequestPath *path);

#define AUTO_REQUEST_PATH CLEANUP(request_path_free)

/* These leave the host out of account. To allow, it must match however the path is read. */
bool request_rule_allows(const RequestRule *rule, const char *method, const RequestPath *path);
/* To deny, any reading is enough, in either case and with or without a last "/". */
bool request_rule_denies(const RequestRule *rule, const char *method, const RequestPath *path);
