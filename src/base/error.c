#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/redact.h"
#include "base/text.h"

/* Handed out when there is no memory for a copy. */
static Error out_of_memory = {.code = "no_memory", .message = "out of memory", .errnum = ENOMEM};

/* Messages quote paths and values, which may hold anything: make them safe to show anywhere. */
PRINTF(3, 0) static void format_safely(char *out, size_t size, const char *format, va_list args)
{
    AUTO_BUF Buf raw = {0};
    buf_vprintf(&raw, format, args);
    if (raw.failed) {
        snprintf(out, size, "out of memory");
        return;
    }
    redact(raw.data);
    text_fit(out, size, raw.data);
}

/* Any message with a descriptor can meet this, and the C library's words are about splicing. */
static const char in_flight[] =
    "more of this user's descriptors are in flight on Unix sockets than its limit on open files";
static const char in_flight_fix[] =
    "end the program or sandbox that holds them and give it --open-files, or raise `ulimit -n`";

void error_set(Error *err, int errnum, const char *code, const char *format, ...)
{
    char cause[sizeof err->message - 128];
    va_list args;
    va_start(args, format);
    format_safely(cause, sizeof cause, format, args);
    va_end(args);

    if (errnum)
        snprintf(err->message, sizeof err->message, "cannot %s: %.100s", cause,
                 errnum == ETOOMANYREFS ? in_flight : strerror(errnum));
    else
        snprintf(err->message, sizeof err->message, "%s", cause);
    error_set_code(err, code);
    snprintf(err->fix, sizeof err->fix, "%s", errnum == ETOOMANYREFS ? in_flight_fix : "");
    err->errnum = errnum;
}

void error_set_code(Error *err, const char *code)
{
    snprintf(err->code, sizeof err->code, "%s", code);
}

void error_set_fix(Error *err, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    format_safely(err->fix, sizeof err->fix, format, args);
    va_end(args);
}

void error_add_context(Error *err, const char *format, ...)
{
    char context[512];
    va_list args;
    va_start(args, format);
    format_safely(context, sizeof context, format, args);
    va_end(args);

    char joined[sizeof context + sizeof err->message + 2];
    snprintf(joined, sizeof joined, "%s: %s", context, err->message);
    text_fit(err->message, sizeof err->message, joined);
}

int error_export(const Error *err, Error **out)
{
    if (!out)
        return -1;
    *out = malloc(sizeof **out);
    if (*out)
        **out = *err;
    else
        *out = &out_of_memory;
    return -1;
}

void error_release(Error *exported)
{
    if (exported != &out_of_memory)
        free(exported);
}
