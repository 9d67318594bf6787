/* The built-in commands behind the agent tools, and what they send on STREAM_FD. */
#pragma once

#include <stdint.h>

/* FOLDER: sends a descriptor of it, in an empty frame. */
#define BUILTIN_SEND_FOLDER "tool.folder"
int builtin_send_folder(const char *const *argv);

/* FILE FIRST COUNT: sends a PageHead, then those lines, each ended by a line feed. */
#define BUILTIN_PAGE "tool.page"
int builtin_page(const char *const *argv);

enum {
    PAGE_LINE_CHARACTERS = 2000,
    PAGE_LINE_BYTES = 4 * (PAGE_LINE_CHARACTERS + 2), /* a line is cut here, so it shows as cut */
    PAGE_BYTES = 256 * 1024,                          /* no further line starts past this */
};

typedef enum {
    PAGE_TEXT,
    PAGE_ENCODED, /* its byte-order mark is not that of UTF-8 */
    PAGE_BINARY,
    PAGE_SPECIAL, /* a FIFO, a socket or a device */
} PageKind;

typedef struct {
    uint64_t kind;
    uint64_t size;
    uint64_t lines_seen;
    uint64_t saw_end; /* so `lines_seen` is all there are */
} PageHead;

/* As `grep -r -I -H --null -E`, with the options that tools/files/grep.c gives. It uses stdout. */
#define BUILTIN_GREP "tool.grep"
int builtin_grep(const char *const *argv);

/* FOLDER PATTERN COUNT [MS]: sends a GlobHead, then the newest matches, each ended by a NUL. */
#define BUILTIN_GLOB "tool.glob"
int builtin_glob(const char *const *argv);

typedef struct {
    uint64_t matches;
    uint64_t gave_up;     /* the tree is too large or too deep to search to its end */
    uint64_t passed_over; /* folders of packages and caches that `**` did not enter */
} GlobHead;
