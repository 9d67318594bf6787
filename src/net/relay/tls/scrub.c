#include "net/relay/tls/scrub.h"

#include <ctype.h>

#include "base/text.h"

static bool can_occur(char letter, bool in_token)
{
    return letter >= ' ' && letter <= '~' &&
           (!in_token || isalnum((uint8_t)letter) || strchr("-._~+/=%:\\", letter));
}

static Slice keep(Arena *arena, Slice text)
{
    const char *copy = arena_slice(arena, text.data, text.size);
    return (Slice){copy, arena->failed ? 0 : text.size};
}

void scrubber_add(Scrubber *scrubber, Slice text, Slice replacement)
{
    vec_each (other, &scrubber->patterns)
        if (other->text.size == text.size && memcmp(other->text.data, text.data, text.size) == 0)
            return;
    Pattern pattern = {keep(&scrubber->arena, text), keep(&scrubber->arena, replacement)};
    while (pattern.shown < MIN(text.size, replacement.size) &&
           text.data[pattern.shown] == replacement.data[pattern.shown])
        pattern.shown++;
    pattern.is_token = true;
    for (size_t at = 0; at < text.size; at++)
        pattern.is_token &= can_occur(text.data[at], true);
    scrubber->changes_size |= text.size != replacement.size;
    if (pattern.text.size > 0)
        vec_push(&scrubber->patterns, pattern);
}

/* Spellings of a secret. Each has variants, which are counted from 0. */

static void spell_plainly(Buf *out, const char *text, int variant UNUSED)
{
    buf_puts(out, text);
}

/*
 * In a longer text it may start at any of a group's three bytes. The digits at either end that it
 * shares with its neighbours are left out. Variants 3 to 5 are in the alphabet for URLs.
 */
static void spell_in_base64(Buf *out, const char *text, int variant)
{
    AUTO_BUF Buf bytes = {0};
    size_t offset = variant % 3;
    buf_add(&bytes, "\0\0", offset);
    buf_puts(&bytes, text);
    base64_add(out, bytes.data, bytes.size);
    out->failed |= bytes.failed;
    if (out->failed)
        return;
    buf_resize(out, bytes.size * 8 / 6);
    buf_drop_front(out, (offset * 8 + 5) / 6);
    for (char *at = out->data; variant >= 3 && (at = strpbrk(at, "+/"));)
        *at = *at == '+' ? '-' : '_';
}

static void spell_for_url(Buf *out, const char *text, int variant)
{
    for (; *text; text++)
        if (isalnum((uint8_t)*text) || strchr(variant & 2 ? "-._~/" : "-._~", *text))
            buf_putc(out, *text);
        else
            buf_printf(out, variant & 1 ? "%%%02x" : "%%%02X", (uint8_t)*text);
}

static void spell_for_json(Buf *out, const char *text, int variant)
{
    for (; *text; text++) {
        if (strchr(variant ? "\"\\/" : "\"\\", *text))
            buf_putc(out, '\\');
        buf_putc(out, *text);
    }
}

static const struct {
    void (*spell)(Buf *out, const char *text, int variant);
    int variants;
} spellings[] = {{spell_plainly, 1}, {spell_in_base64, 6}, {spell_for_url, 4}, {spell_for_json, 2}};

void scrubber_add_secret(Scrubber *scrubber, const char *value, const char *placeholder)
{
    for (size_t at = 0; at < COUNT(spellings); at++)
        for (int variant = 0; variant < spellings[at].variants; variant++) {
            AUTO_BUF Buf text = {0};
            AUTO_BUF Buf replacement = {0};
            spellings[at].spell(&text, value, variant);
            spellings[at].spell(&replacement, placeholder, variant);
            scrubber->arena.failed |= text.failed || replacement.failed;
            scrubber_add(scrubber, slice_of(&text), slice_of(&replacement));
        }
}

bool scrubber_failed(const Scrubber *scrubber)
{
    return scrubber->arena.failed || scrubber->patterns.failed || scrubber->held.failed;
}

/* Scrubbing */

/* The first place from which all the rest has the form of some pattern's start; else `end`. */
static const char *find_unfinished(const Scrubber *scrubber, const char *start, const char *end)
{
    const char *first = end;
    vec_each (pattern, &scrubber->patterns) {
        size_t most = MIN((size_t)(end - start), pattern->text.size - 1);
        for (size_t size = 1; size <= most && can_occur(*(end - size), pattern->is_token); size++)
            if (end - size < first &&
                memcmp(end - size, pattern->text.data, MIN(size, pattern->shown)) == 0)
                first = end - size;
    }
    return first;
}

/* The earliest, and of those the longest. A search is repeated only once its find is passed. */
static const Pattern *find_next(Scrubber *scrubber, const char *start, const char *end)
{
    const Pattern *best = NULL;
    vec_each (pattern, &scrubber->patterns) {
        if (!pattern->next || pattern->next < start)
            pattern->next =
                memmem(start, end - start, pattern->text.data, pattern->text.size) ?: end;
        if (pattern->next < end &&
            (!best || pattern->next < best->next ||
             (pattern->next == best->next && pattern->text.size > best->text.size)))
            best = pattern;
    }
    return best;
}

static void add_replacement(const Scrubber *scrubber, const Pattern *pattern, Buf *out)
{
    size_t size = scrubber->keeps_size ? pattern->text.size : pattern->replacement.size;
    buf_add(out, pattern->replacement.data, MIN(size, pattern->replacement.size));
    for (size_t at = pattern->replacement.size; at < size; at++)
        buf_putc(out, '*');
}

void scrubber_run(Scrubber *scrubber, Slice piece, bool is_last, Buf *out)
{
    Buf *held = &scrubber->held;
    bool is_joined = held->size > 0;
    if (is_joined) {
        buf_add(held, piece.data, piece.size);
        piece = slice_of(held);
    }
    if (piece.size == 0)
        return;
    const char *at = piece.data;
    const char *end = at + piece.size;
    const char *safe_end = is_last ? end : find_unfinished(scrubber, at, end);
    vec_each (pattern, &scrubber->patterns)
        pattern->next = NULL;
    for (const Pattern *found; (found = find_next(scrubber, at, end)) && found->next < safe_end;) {
        buf_add(out, at, found->next - at);
        add_replacement(scrubber, found, out);
        at = found->next + found->text.size;
        safe_end = at > safe_end ? find_unfinished(scrubber, at, end) : safe_end;
    }
    buf_add(out, at, safe_end - at);
    if (is_joined)
        buf_drop_front(held, safe_end - piece.data);
    else
        buf_add(held, safe_end, end - safe_end);
    out->failed |= scrubber_failed(scrubber);
}

void scrubber_free(Scrubber *scrubber)
{
    arena_free(&scrubber->arena);
    vec_free(&scrubber->patterns);
    buf_free(&scrubber->held);
    *scrubber = (Scrubber){0};
}
