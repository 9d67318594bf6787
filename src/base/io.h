/* Whole reads and writes. These return -1 with errno set; the caller knows what to call it. */
#pragma once

#include <sys/types.h>

#include "base/buf.h"

int write_all(int fd, const void *data, size_t size);
/* Adds everything up to the end of the stream; EFBIG once there is more than `limit`. */
int read_all(int fd, Buf *out, size_t limit);

/* The same for a regular file. Anything else, such as a FIFO, is EINVAL and never blocks. */
int read_file_at(int dir, const char *path, Buf *out, size_t limit);
/* One write to a file that exists, as /proc wants it. */
int write_text_at(int dir, const char *path, const char *text);

/* A listing of its own, which leaves `dir` open. */
DIR *open_listing(int dir, const char *path);
/* The next entry other than "." and "..", or NULL. */
struct dirent *next_entry(DIR *listing);

int set_nonblocking(int fd);

/* Whether a call that failed so has said nothing about its file, and may work next time. */
bool is_passing_trouble(int errnum);
