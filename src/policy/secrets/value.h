/* Finding the credentials in one value or line, whatever the format of its file. */
#pragma once

#include "base/buf.h"

/* The text from `start` up to, but without, `end`. */
typedef struct {
    const char *start;
    const char *end;
} Span;

/* Whether a setting of this name holds a credential. It may be in camel case. */
bool setting_is_secret(Span name);
/* Whether it is an option, such as --api-key, whose value in the next word is a credential. */
bool is_secret_option(Span word);

/* Adds a value that is known to be a credential, unless it is empty or only refers to one. */
void mask_credential(Buf *out, Span value);
/* Adds any text, less its tokens, the logins in its URLs and the values of its secret names. */
void mask_words(Buf *out, Span text);

static inline size_t span_length(Span span)
{
    return (size_t)(span.end - span.start);
}

static inline void span_add(Buf *out, Span span)
{
    buf_add(out, span.start, span_length(span));
}

/* Each stops at the end of the span. */
const char *span_skip(Span span, const char *bytes);
const char *span_find(Span span, const char *bytes);
/* The first `quote` that has no backslash before it. */
const char *span_find_quote(Span span, char quote);
bool span_is(Span span, const char *text);
