/*
 * A file's content on a socket: pieces, each after its size, and then a size of 0. A sender that
 * dies is thus told from one that has finished. The host uses this too.
 * These return -1 with errno set; an early end is ECONNRESET. None raises SIGPIPE.
 */
#pragma once

#include <stddef.h>

enum {
    STREAM_FD = 3, /* in a built-in command */
};

/* Exactly so many bytes, as they are. */
int stream_read(int socket, void *data, size_t size);
int stream_write(int socket, const void *data, size_t size);

int stream_send_data(int socket, const void *data, size_t size);
int stream_send_end(int socket);
/* The rest of a file, and the end. */
int stream_send_file(int socket, int file);
int stream_receive_file(int socket, int file);

/* The rest of one descriptor to another, as it is. */
int stream_copy(int from, int to);
