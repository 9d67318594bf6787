/* Descriptors that are the caller's, so that their flags are not ours to change. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* Writes what fits without waiting (else EAGAIN), and never raises SIGPIPE. */
ssize_t stream_write_some(int fd, const void *data, size_t size);
/* Whether it is a pipe with no name in any file system. */
bool stream_is_plain_pipe(int fd);
/* Whether it is /dev/null. */
bool stream_is_null(int fd);
/* Whether two descriptors lead to the same file, pipe or terminal. */
bool streams_are_same(int a, int b);
/* How much waits to be read. */
size_t stream_backlog(int fd);
