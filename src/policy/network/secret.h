/* One --secret: a variable's name, the host that may be sent its value, and where that is found. */
#pragma once

#include "policy/network/rule.h"
#include "policy/view.h"

/* Inside, it has the names of the variables that are placeholders, with spaces between. */
#define SECRET_NAMES_VARIABLE "HUTCH_SECRETS"

enum {
    MAX_SECRETS = 64,
    SECRET_MAX_NAME = 100,
};

/* A Value's `mode`. Its `second` is the variable, path or command, and its `number` the expiry. */
typedef enum {
    SOURCE_VARIABLE,
    SOURCE_FILE,
    SOURCE_COMMAND,
    SOURCE_KINDS,
} SourceKind;

/* As a policy file has them. */
extern const char *const source_keys[SOURCE_KINDS];

typedef struct {
    const char *name;
    Rule host;
} SecretRule;

/* Takes NAME@HOST[:PORT]. No message quotes what might be a value. */
int secret_rule_parse(Arena *arena, const char *text, SecretRule *out, Error *err);

/* A secret of a Plan. It may have several rules. */
typedef struct {
    const char *name;
    SourceKind kind;
    const char *source;
    const char *field;    /* of a JSON file, or NULL */
    uint64_t lifetime_us; /* 0 if it never expires */
    const char *value;    /* of a variable; NULL if that is not set */
} SecretSource;

typedef struct {
    SecretSource items[MAX_SECRETS];
    size_t count;
    const char **environment; /* for commands, and NULL without any */
} Secrets;

/* Lists the policy's secrets, and hides their files. It reads none, and runs nothing. */
int secrets_plan(View *view, Secrets *out, Error *err);
/* Refuses a secret whose variable is not set. */
int secrets_check_variables(const Secrets *secrets, Error *err);
/* Whether this NAME=VALUE of the caller's is the source of a secret. */
bool secrets_come_from(const Secrets *secrets, const char *variable);
/* Whether it holds the value of such a source, under any name. */
bool secrets_appear_in(const Secrets *secrets, const char *variable);
