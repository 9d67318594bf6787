#include "net/secrets/placeholder.h"

#include <sha2.h>

#define DIGITS "0123456789"
#define LOWER "abcdefghijklmnopqrstuvwxyz"
#define UPPER "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
/* {"alg":"HS256","typ":"JWT"}.{"exp":4102444800}. */
#define JWT_START "eyJhbGciOiJIUzI1NiIsInR5cCI6IkpXVCJ9.eyJleHAiOjQxMDI0NDQ4MDB9."

enum {
    /* With fewer random characters, a header could hold the placeholder by chance. */
    MIN_RANDOM = 16,
    UUID_LENGTH = 36,
};

/* The first match counts. */
static const char *const prefixes[] = {
    "github_pat_", "ghp_",          "gho_",          "ghu_",          "ghs_",     "ghr_",
    "glpat-",      "sk-ant-api03-", "sk-ant-oat01-", "sk-ant-ort01-", "sk-ant-",  "sk-proj-",
    "sk-svcacct-", "sk-or-v1-",     "sk-",           "sk_live_",      "sk_test_", "rk_live_",
    "rk_test_",    "xoxb-",         "xoxp-",         "xapp-",         "xai-",     "gsk_",
    "hf_",         "npm_",          "pypi-",         "AKIA",          "ASIA",     "AIza",
    "ya29.",       "dop_v1_",       "lin_api_",      "ntn_",          "Bearer ",
};

/* The first that has all of the value's letters and digits counts. */
static const char *const alphabets[] = {
    DIGITS, DIGITS "abcdef", DIGITS "ABCDEF", DIGITS UPPER, DIGITS LOWER, DIGITS LOWER UPPER,
};

static const char *choose_alphabet(const char *body)
{
    const char *const *alphabet = alphabets;
    while (*body) {
        const char *at = body;
        while (*at && (strchr(*alphabet, *at) || !strchr(DIGITS LOWER UPPER, *at)))
            at++;
        if (!*at)
            break;
        alphabet++;
    }
    return *alphabet;
}

static void add_random(Buf *out, size_t count, const char *alphabet, const char *name,
                       const Buf *seed)
{
    uint8_t block[SHA256_DIGEST_LENGTH];
    for (size_t at = 0; at < count; at++) {
        if (at % sizeof block == 0) {
            SHA2_CTX hash;
            SHA256Init(&hash);
            SHA256Update(&hash, (const uint8_t *)&at, sizeof at);
            SHA256Update(&hash, (const uint8_t *)name, strlen(name) + 1);
            SHA256Update(&hash, (const uint8_t *)buf_text(seed), seed->size);
            SHA256Final(block, &hash);
        }
        buf_putc(out, alphabet[block[at % sizeof block] % strlen(alphabet)]);
    }
}

static const char *choose_prefix(const char *value)
{
    if (starts_with(value, "eyJ") && strchr(value, '.') != strrchr(value, '.'))
        return JWT_START;
    for (size_t at = 0; at < COUNT(prefixes); at++)
        if (starts_with(value, prefixes[at]))
            return prefixes[at];
    return "";
}

void placeholder_add(Buf *out, const char *value, const char *name, const Buf *seed)
{
    const char *prefix = choose_prefix(value);
    const char *body = value + MIN(strlen(prefix), strlen(value));
    size_t length = strlen(body);
    buf_puts(out, prefix);
    size_t start = out->size;
    add_random(out, MAX(length, MIN_RANDOM), choose_alphabet(body), name, seed);
    if (out->failed)
        return;

    /* What clients split on stays: the dashes of a UUID, and the colon of USER:PASSWORD. */
    bool is_uuid = length == UUID_LENGTH && strspn(body, DIGITS "abcdefABCDEF-") == length;
    for (size_t at = 0; at < length; at++)
        if (is_uuid ? body[at] == '-' : body + at == strchr(body, ':'))
            out->data[start + at] = body[at];
}
