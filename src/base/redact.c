#include "base/redact.h"

#include <ctype.h>
#include <strings.h>

#include "base/util.h"

#define ALNUM "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"

/* Anywhere in a name. */
static const char *const secret_parts[] = {
    "SECRET", "PASSWORD", "PASSWD",     "PASSPHRASE", "CREDENTIAL",
    "APIKEY", "COOKIE",   "PRIVATEKEY", "ACCESSKEY",  "CONNECTION_STRING",
    "NETRC",  "ASKPASS",  "KUBECONFIG", "XAUTHORITY", "AUTHORIZATION",
};

/* As a whole word between underscores, since KEYBOARD, AUTHOR and TOKENIZERS are harmless. */
static const char *const secret_words[] = {
    "KEY", "KEYS", "TOKENS", "PASS", "PAT", "AUTH", "CREDS", "DSN", "JWT", "BEARER", "WEBHOOK",
};

static const struct {
    const char *prefix;
    size_t shortest;
} token_forms[] = {
    {"sk-", 20},         {"sk_live_", 20},  {"sk_test_", 20},
    {"rk_live_", 20},    {"ghp_", 20},      {"gho_", 20},
    {"ghu_", 20},        {"ghs_", 20},      {"ghr_", 20},
    {"glpat-", 20},      {"xoxb-", 15},     {"xoxp-", 15},
    {"xoxa-", 15},       {"xapp-", 15},     {"AKIA", 20},
    {"ASIA", 20},        {"AIza", 30},      {"ya29.", 20},
    {"hf_", 30},         {"npm_", 36},      {"pypi-", 40},
    {"github_pat_", 30}, {"eyJ", 30},       {"dop_v1_", 30},
    {"hvs.", 24},        {"gsk_", 30},      {"xai-", 30},
    {"SG.", 40},         {"dckr_pat_", 20}, {"AGE-SECRET-KEY-", 30},
};

static bool word_is_secret(const char *word, size_t length)
{
    for (size_t i = 0; i < COUNT(secret_words); i++)
        if (strlen(secret_words[i]) == length && strncasecmp(word, secret_words[i], length) == 0)
            return true;
    return length >= 5 && strncasecmp(word + length - 5, "TOKEN", 5) == 0;
}

bool name_is_secret(const char *name)
{
    for (size_t i = 0; i < COUNT(secret_parts); i++)
        if (strcasestr(name, secret_parts[i]))
            return true;
    for (const char *word = name; *word;) {
        size_t length = strspn(word, ALNUM);
        if (word_is_secret(word, length))
            return true;
        word += MAX(length, 1);
    }
    /* MYSQL_PWD, but not PWD or OLDPWD. */
    return ends_with(name, "_PWD");
}

/* Words joined by hyphens, as in a folder's name, have no long unbroken run near their start. */
static bool looks_random(const char *at)
{
    size_t run = 0;
    for (size_t i = 0; i < 64 && run < 10; i++) {
        if (isalnum((unsigned char)at[i]))
            run++;
        else if (at[i] == '_' || at[i] == '-' || at[i] == '.')
            run = 0;
        else
            return false;
    }
    return run == 10;
}

static size_t token_length(const char *at)
{
    for (size_t i = 0; i < COUNT(token_forms); i++) {
        const char *prefix = token_forms[i].prefix;
        if (*at != *prefix || !starts_with(at, prefix) || !looks_random(at))
            continue;
        size_t length = strspn(at, ALNUM "_-.");
        if (length >= token_forms[i].shortest)
            return length;
    }
    return 0;
}

/* The length of "user:password" in a URL whose "://" ends just before `at`. */
static size_t password_length(const char *at)
{
    const char *end = memrchr(at, '@', strcspn(at, "/ \t\n"));
    return end && memchr(at, ':', (size_t)(end - at)) ? (size_t)(end - at) : 0;
}

/* The length of the credential that starts at `at`, or 0. */
static size_t secret_length(const char *text, const char *at)
{
    if (at > text && isalnum((unsigned char)at[-1]))
        return 0;
    if (starts_with(at, "-----BEGIN") && memmem(at, strnlen(at, 64), "PRIVATE KEY", 11))
        return strlen(at);
    if (starts_with(at, "Bearer ") && strspn(at + 7, ALNUM "_-.=") >= 16)
        return 7 + strspn(at + 7, ALNUM "_-.=");
    if (strncasecmp(at, "password=", 9) == 0 && strcspn(at + 9, "&; ") > 0)
        return 9 + strcspn(at + 9, "&; ");
    size_t password = at - text >= 3 && starts_with(at - 3, "://") ? password_length(at) : 0;
    return password ? password : token_length(at);
}

bool value_is_secret(const char *value)
{
    for (const char *at = value; *at; at++)
        if (secret_length(value, at))
            return true;
    return false;
}

/* The length of the value at `at`, if "SECRET_NAME=" comes just before it. */
static size_t assigned_length(const char *text, const char *at)
{
    if (at == text || at[-1] != '=')
        return 0;
    char name[64] = "";
    const char *start = at - 1;
    while (start > text && at - start < (long)sizeof name && strchr(ALNUM "_", start[-1]))
        start--;
    memcpy(name, start, (size_t)(at - 1 - start));
    return name_is_secret(name) ? strcspn(at, " '\"") : 0;
}

void redact(char *text)
{
    for (char *at = text; *at; at++) {
        size_t length = assigned_length(text, at);
        if (!length)
            length = secret_length(text, at);
        if (!length)
            continue;
        size_t stars = MIN(length, 3);
        memset(at, '*', stars);
        memmove(at + stars, at + length, strlen(at + length) + 1);
    }
}
