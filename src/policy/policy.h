/* What the user asked for: checked values by option. It has looked at no file yet. */
#pragma once

#include "base/arena.h"
#include "policy/options.h"

enum {
    POLICY_MAX_VALUES = 20000, /* over all options */
    POLICY_MAX_TEXT = 128 * 1024,
};

typedef struct {
    const char *text;   /* a path is absolute, and may still hold links and ".." */
    const char *second; /* a mount's place inside; an overlay's `upper`; a secret's source */
    uint64_t number;    /* a flag, size, time or count; a tmpfs's size; a secret's expiry */
    int mode;           /* a tmpfs's mode, a secret's SourceKind, or -1 */
    const char *field;  /* where in its JSON file a secret is */
    bool is_relative;   /* a path that was not written in full */
    bool is_optional;   /* a path or a secret that may be missing */
} Value;

typedef struct hutch_policy {
    Arena arena;
    VEC(Value) values[OPT_COUNT];
    size_t total;
    Strings files;     /* the policy files that it was read from, which a sandbox may not change */
    bool lacks_secret; /* an optional secret was left out */
} Policy;

Policy *policy_new(void);
void policy_free(Policy *policy);

static inline void policy_release(Policy **policy)
{
    policy_free(*policy);
}

/*
 * Checks and adds one value; it replaces an earlier one unless the option is a list. A flag takes
 * NULL, "true" or "false". Relative paths start at `base`, or at the current folder if it is NULL.
 */
int policy_add(Policy *policy, OptionId id, const char *text, const char *second, const char *base,
               Error *err);
/* The two halves of policy_add. A failure of the first does not name the option. */
int policy_parse_value(Policy *policy, OptionId id, const char *text, const char *second,
                       const char *base, Value *out, Error *err);
int policy_store(Policy *policy, OptionId id, Value value, Error *err);
/* Adds every value of `other`, as if it had been given after those of `policy`. */
int policy_merge(Policy *policy, const Policy *other, Error *err);
Policy *policy_copy(const Policy *policy, Error *err);
bool policy_has_secret(const Policy *policy, const char *name);
/* Adds those limits of jobs and of `hutch serve` that the policy does not set itself. */
int policy_add_server_limits(Policy *policy, Error *err);

#define policy_each(value, policy, id) vec_each (value, &(policy)->values[id])

static inline bool policy_has(const Policy *policy, OptionId id)
{
    return policy->values[id].count > 0;
}

/* NULL when not given. */
static inline const char *policy_text(const Policy *policy, OptionId id)
{
    return policy_has(policy, id) ? policy->values[id].items[0].text : NULL;
}

/* 0 when not given. */
static inline uint64_t policy_number(const Policy *policy, OptionId id)
{
    return policy_has(policy, id) ? policy->values[id].items[0].number : 0;
}

static inline bool policy_flag(const Policy *policy, OptionId id)
{
    return policy_number(policy, id) != 0;
}
