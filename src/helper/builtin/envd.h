/*
 * The built-in commands that stand in for envd, the daemon inside E2B's sandboxes, and what they
 * send on STREAM_FD. src/http/e2b/ is their caller.
 */
#pragma once

#include "base/vec.h"
#include "helper/builtin/files.h"

/*
 * PATH DEPTH: sends the entries down to that depth, each named by its path below PATH. With the
 * depth 0 it sends PATH itself, named "".
 */
#define BUILTIN_ENTRIES "envd.entries"
int builtin_entries(const char *const *argv);

/*
 * An entry is that of pack_entry, and then its owner and its group as text, the mode of what a link
 * leads to (or 0), and its labels as KEY, VALUE, KEY, ...
 */
int pack_whole_entry(Buf *out, const char *path, const char *name);

/* PORT: sends, in an empty frame, a socket that is connected to that port of the loopback. */
#define BUILTIN_CONNECT "envd.connect"
int builtin_connect(const char *const *argv);

/* The rest exist on Linux alone. */

/* PATH KEY VALUE ...: replaces a file's labels, which are extended attributes. */
#define BUILTIN_LABEL "envd.label"
int builtin_label(const char *const *argv);
void pack_labels(Buf *out, const char *path);

/*
 * FOLDER FLAGS: sends a frame for each change, with the path below FOLDER, until the socket closes.
 * With "r" in FLAGS it watches the whole tree, and with "e" the entry follows, if there still is
 * one. WATCH_CAUGHT_UP comes first, and again for each byte that is sent to it.
 */
#define BUILTIN_WATCH "envd.watch"
int builtin_watch(const char *const *argv);

typedef enum {
    WATCH_CAUGHT_UP,
    WATCH_CREATE,
    WATCH_WRITE,
    WATCH_REMOVE,
    WATCH_RENAME,
    WATCH_CHMOD,
    WATCH_TYPE_COUNT,
} WatchType;
