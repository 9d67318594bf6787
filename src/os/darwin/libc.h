/*
 * Meson includes this before every file on Darwin. It gives glibc's names to what Darwin has under
 * others. A call that behaves differently there gets an interface in os/ instead.
 */
#pragma once

#include <errno.h>
#include <stddef.h>
#include <unistd.h>

extern char **environ;

/* Since macOS 12 it is a deprecated name for the same thing. */
#define vfork fork

#define st_atim st_atimespec
#define st_ctim st_ctimespec
#define st_mtim st_mtimespec

#define TCP_KEEPIDLE TCP_KEEPALIVE

#define TEMP_FAILURE_RETRY(call)                                                                   \
    ({                                                                                             \
        long result_;                                                                              \
        while ((result_ = (call)) == -1 && errno == EINTR)                                         \
            continue;                                                                              \
        result_;                                                                                   \
    })

static inline void *memrchr(const void *data, int byte, size_t size)
{
    unsigned char *bytes = (unsigned char *)data;
    while (size-- > 0)
        if (bytes[size] == (unsigned char)byte)
            return bytes + size;
    return NULL;
}
