#include "policy/secrets/value.h"

#include <ctype.h>
#include <stdio.h>
#include <strings.h>

#include "base/redact.h"
#include "policy/secrets/mask.h"

#define NAME_BYTES "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_"
#define SEPARATORS " \t\r\n\"'`\\&;,?=:()[]{}<>#"

enum {
    RANDOM_RUN = 20, /* letters and digits in a row, which no word has */
    UUID_LENGTH = 36,
};

/* AUTH_URL and TOKEN_TTL describe a credential, and are none. */
static const char *const harmless_endings[] = {
    "_URL",     "_URI",      "_HOST",      "_PORT",
    "_DOMAIN",  "_ENDPOINT", "_ISSUER",    "_PATH",
    "_FILE",    "_DIR",      "_TTL",       "_EXPIRY",
    "_IN",      "_TIMEOUT",  "_SECONDS",   "_MINUTES",
    "_DAYS",    "_LENGTH",   "_LIMIT",     "_TYPE",
    "_MODE",    "_METHOD",   "_PROVIDER",  "_NAME",
    "_ENABLED", "_HELPER",   "_VAR",       "_REGION",
    "_USER",    "_USERNAME", "_ALGORITHM", "CREDENTIALS_STORE",
};

static const char *const switches[] = {"true", "false", "yes", "no", "on", "off", "null", "0", "1"};

const char *span_skip(Span span, const char *bytes)
{
    while (span.start < span.end && strchr(bytes, *span.start))
        span.start++;
    return span.start;
}

const char *span_find(Span span, const char *bytes)
{
    while (span.start < span.end && !strchr(bytes, *span.start))
        span.start++;
    return span.start;
}

const char *span_find_quote(Span span, char quote)
{
    while (span.start < span.end && *span.start != quote)
        span.start += *span.start == '\\' && span_length(span) > 1 ? 2 : 1;
    return span.start;
}

static bool span_starts_with(Span span, const char *text)
{
    return span_length(span) >= strlen(text) && strncasecmp(span.start, text, strlen(text)) == 0;
}

bool span_is(Span span, const char *text)
{
    return span_length(span) == strlen(text) && span_starts_with(span, text);
}

bool setting_is_secret(Span name)
{
    char upper[256];
    size_t length = 0;
    name.start = name.end - MIN(span_length(name), sizeof upper / 2 - 1);
    for (const char *at = name.start; at < name.end; at++) {
        unsigned char byte = (unsigned char)*at;
        if (at > name.start && isupper(byte) && islower((unsigned char)at[-1]))
            upper[length++] = '_';
        upper[length++] = (char)(isalnum(byte) ? toupper(byte) : '_');
    }
    upper[length] = '\0';
    if (strstr(upper, "WEBHOOK") || ends_with(upper, "SALT"))
        return true;
    if (!name_is_secret(upper) || (strstr(upper, "MAX_") && ends_with(upper, "_TOKENS")))
        return false;
    for (size_t at = 0; at < COUNT(harmless_endings); at++)
        if (ends_with(upper, harmless_endings[at]))
            return false;
    return true;
}

bool is_secret_option(Span word)
{
    return span_starts_with(word, "--") && span_skip(word, NAME_BYTES "-") == word.end &&
           setting_is_secret(word);
}

/* $NAME, ${NAME}, ${env:NAME} or {env:NAME}. One with a default may hold a credential. */
static bool is_reference(Span value)
{
    if (span_starts_with(value, "Bearer "))
        value.start += strlen("Bearer ");
    if (span_starts_with(value, "${") || span_starts_with(value, "{env:") ||
        span_starts_with(value, "{file:")) {
        Span inner = {span_find(value, "{") + 1, value.end - 1};
        return *inner.end == '}' && span_skip(inner, NAME_BYTES ":-./~") == inner.end &&
               !memmem(inner.start, span_length(inner), ":-", 2);
    }
    return span_starts_with(value, "$") && span_skip((Span){value.start + 1, value.end},
                                                     "ABCDEFGHIJKLMNOPQRSTUVWXYZ_") == value.end;
}

void mask_credential(Buf *out, Span value)
{
    bool is_harmless = value.start == value.end || is_reference(value);
    for (size_t at = 0; at < COUNT(switches); at++)
        is_harmless |= span_is(value, switches[at]);
    if (is_harmless)
        span_add(out, value);
    else
        buf_puts(out, SECRET_PLACEHOLDER);
}

static bool looks_random(Span word)
{
    if (span_length(word) == UUID_LENGTH && word.start[8] == '-' &&
        span_skip(word, "0123456789abcdefABCDEF-") == word.end)
        return true;
    size_t letters = 0;
    size_t digits = 0;
    for (const char *at = word.start; at < word.end; at++) {
        if (isdigit((unsigned char)*at))
            digits++;
        else if (isalpha((unsigned char)*at))
            letters++;
        else
            letters = digits = 0;
        if (letters > 0 && digits > 1 && letters + digits >= RANDOM_RUN)
            return true;
    }
    return false;
}

/* The folders of a path may be named after hashes, as in /nix/store. */
static bool is_token(Span word)
{
    char start[128];
    if (span_length(word) < 15)
        return false;
    snprintf(start, sizeof start, "%.*s", (int)MIN(span_length(word), sizeof start), word.start);
    return value_is_secret(start) || (!strchr("/.~", *start) && looks_random(word));
}

/* The "@" that ends a login, or NULL. People paste passwords with a "/" or "@" in them. */
static const char *find_login_end(Span url, bool is_http)
{
    const char *slash = span_find(url, "/");
    const char *colon = span_find((Span){url.start, slash}, ":");
    bool is_port =
        is_http && colon < slash && span_skip((Span){colon + 1, slash}, "0123456789") == slash;
    const char *end = colon < slash && !is_port ? url.end : slash;
    return memrchr(url.start, '@', (size_t)(end - url.start));
}

/* Takes what follows "://", and returns where its query starts. */
static const char *mask_url(Buf *out, Span url, bool is_http)
{
    const char *at = find_login_end(url, is_http);
    if (at) {
        const char *colon = span_find((Span){url.start, at}, ":");
        Span user = {url.start, colon};
        /* Over HTTP, a login without a password is a token. */
        if (is_token(user) || (is_http && colon == at))
            mask_credential(out, user);
        else
            span_add(out, user);
        if (colon < at) {
            buf_putc(out, ':');
            mask_credential(out, (Span){colon + 1, at});
        }
        url.start = at;
    }
    url.end = span_find(url, "?;&,#\\");
    at = span_find(url, "/");
    span_add(out, (Span){url.start, at});
    while (at < url.end) {
        Span segment = {at + 1, span_find((Span){at + 1, url.end}, "/")};
        buf_putc(out, '/');
        if (is_token(segment))
            mask_credential(out, segment);
        else
            span_add(out, segment);
        at = segment.end;
    }
    return at;
}

/* Where the value starts that `word` announces, as in `key="`, `--key ` or `Bearer `; or NULL. */
static const char *find_value(Span word, const char *end)
{
    const char *at = span_skip((Span){word.end, end}, " \t\"'\\");
    if (at < end && strchr("=:", *at) && setting_is_secret(word))
        return span_skip((Span){at + 1, end}, " \t");
    if (span_is(word, "Bearer") || is_secret_option(word)) {
        at = span_skip((Span){word.end + (word.end < end && strchr("\"'", *word.end)), end}, " ,");
        return at > word.end && at < end && *at != '-' ? at : NULL;
    }
    return NULL;
}

/* Returns where the value ends. */
static const char *mask_announced(Buf *out, Span rest)
{
    const char *start = rest.start;
    const char *end;
    bool is_escaped = span_starts_with(rest, "\\\"");
    if (is_escaped || span_starts_with(rest, "\"") || span_starts_with(rest, "'")) {
        rest.start += 1 + is_escaped;
        end = is_escaped ? span_find(rest, "\\") : span_find_quote(rest, *start);
    } else {
        for (const char *const *scheme = (const char *const[]){"Bearer ", "Basic ", "token ", NULL};
             *scheme; scheme++)
            rest.start += span_starts_with(rest, *scheme) ? strlen(*scheme) : 0;
        bool is_nested = span_starts_with(rest, "{") || span_starts_with(rest, "[");
        end = is_nested ? rest.start : span_find(rest, " \t\r\n\"'\\&;");
    }
    span_add(out, (Span){start, rest.start});
    mask_credential(out, (Span){rest.start, end});
    return end;
}

/* Adds the word at the start, with what belongs to it. Returns where that ends. */
static const char *mask_word(Buf *out, Span rest, const char **url_end)
{
    Span word = {rest.start, span_find(rest, SEPARATORS)};
    if (span_starts_with((Span){word.end, rest.end}, "://")) {
        Span url = {word.end + strlen("://"), *url_end};
        if (url.end < url.start)
            *url_end = url.end = span_find((Span){url.start, rest.end}, " \t\r\n\"'");
        span_add(out, (Span){word.start, url.start});
        url.end = url.start + MIN(span_length(url), 8 * KIB);
        return mask_url(out, url, span_starts_with(word, "http"));
    }
    if (is_token(word)) {
        mask_credential(out, word);
        return word.end;
    }
    const char *value = find_value(word, rest.end);
    span_add(out, (Span){word.start, value ?: word.end});
    return value ? mask_announced(out, (Span){value, rest.end}) : word.end;
}

void mask_words(Buf *out, Span text)
{
    static const char key_marker[] = "PRIVATE KEY";
    if (memmem(text.start, span_length(text), "-----BEGIN", strlen("-----BEGIN")) &&
        memmem(text.start, span_length(text), key_marker, strlen(key_marker))) {
        mask_credential(out, text);
        return;
    }
    const char *url_end = text.start; /* kept, so that a list of URLs is measured once */
    while (text.start < text.end) {
        if (!strchr(SEPARATORS, *text.start)) {
            text.start = mask_word(out, text, &url_end);
            continue;
        }
        /* An escape stays whole, or what is left of it would not parse. */
        size_t length = span_starts_with(text, "\\u") ? 6 : *text.start == '\\' ? 2 : 1;
        length = MIN(length, span_length(text));
        buf_add(out, text.start, length);
        text.start += length;
    }
}
