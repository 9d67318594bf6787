/* Descriptors that are the caller's, so that their flags are not ours to change. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* Writes what fits without waiting (else EAGAIN), and never raises SIGPIPE. */
ssize_t stream_write_some(int fd, const void *data, size_t size);
/* The same for a pipe. */
ssize_t pipe_write_some(int fd, const void *data, size_t size);
/* After poll, a pipe takes PIPE_BUF bytes at once, and a terminal soon will. May raise SIGPIPE. */
ssize_t stream_write_if_ready(int fd, const void *data, size_t size);
/* Copies from one pipe into another without consuming, and without waiting. */
ssize_t pipe_peek(int from, int to, size_t size);
/* Moves bytes between a pipe and a socket, without waiting. */
ssize_t pipe_splice(int from, int to, size_t size);
bool pipes_can_splice(void);
/* At least one page. Fails on a system that can neither peek nor splice. */
int pipe_resize(int fd, size_t size);
/* Whether it is /dev/null. */
bool stream_is_null(int fd);
/* Whether two descriptors lead to the same file, pipe or terminal. */
bool streams_are_same(int a, int b);
/* How much waits to be read. */
size_t stream_backlog(int fd);
