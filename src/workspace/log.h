/* Reading a store's log, which sandbox/event_log.h writes. */
#pragma once

#include "workspace/store.h"

/* There is no portable way to wait for a file to grow, so a follower looks this often. */
enum {
    LOG_POLL_MS = 100
};

const char *log_path(const Store *store, Arena *arena);
/* For an event outside any sandbox. Takes the reference. */
void log_add(const Store *store, json_t *event);

/* Start it as LOG_READER(store). It reads from the oldest event that is kept. */
typedef struct {
    const Store *store;
    int file;
    bool has_begun;
    Buf unread;
    size_t used;
} LogReader;

#define LOG_READER(store) ((LogReader){store, -1})

/* The next event, or NULL if there is none now. With `word`, only from lines that hold it. */
json_t *log_next(LogReader *reader, const char *word);
/* Whether the store is gone, or was a listed one whose owner is. Read once more afterwards. */
bool log_has_ended(const Store *store);
void log_reader_close(LogReader *reader);
