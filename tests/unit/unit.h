/* What unit tests share: cmocka, and seeded random input for property tests. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#include <cmocka.h>

/* cmocka and base/error.h both define fail. Tests of ours use fail_msg. */
#undef fail
#undef fail_msg
#define fail_msg(...) (fprintf(stderr, __VA_ARGS__), _fail(__FILE__, __LINE__))

#include "base/buf.h"

#define TEST(name) static void name(void **state UNUSED)

#define assert_contains(text, part)                                                                \
    (strstr(text, part) ? (void)0 : fail_msg("\"%s\" lacks \"%s\"\n", text, part))

/* The same sequence on every run and every libc, so that a failure can be repeated. */
static inline size_t random_below(size_t bound)
{
    static uint64_t seed = 1;
    seed = seed * 6364136223846793005U + 1442695040888963407U;
    return (size_t)(seed >> 33) % bound;
}

/* Replaces the content by up to `most` bytes of any value. */
static inline void random_bytes(Buf *out, size_t most)
{
    buf_resize(out, 0);
    for (size_t count = random_below(most + 1); count > 0; count--)
        buf_putc(out, (char)random_below(256));
}

/* Replaces the content by up to `most` pieces. Chosen pieces hit corners that bytes rarely do. */
static inline void random_text(Buf *out, const char *const *pieces, size_t kinds, size_t most)
{
    buf_resize(out, 0);
    for (size_t count = random_below(most + 1); count > 0; count--)
        buf_puts(out, pieces[random_below(kinds)]);
}

/* The same with pieces that trouble a terminal, a shell, JSON or a UTF-8 decoder. */
static inline void random_awkward_text(Buf *out, size_t most)
{
    static const char *const pieces[] = {
        "a", "7",  " ", "'",    "\"",       "\\",       "$HOME",        "`",    "*",
        "!", "~",  "#", ";",    "\n",       "\t",       "\033[2J",      "\x7f", "\xc2\x9b",
        "é", "日", "🐇", "\xff", "\xe2\x82", "\xc0\xaf", "\xed\xa0\x80", "\x80",
    };
    random_text(out, pieces, COUNT(pieces), most);
}
