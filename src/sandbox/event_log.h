/*
 * Writing what `hutch log` shows: one JSON object to a line. Each process that starts a command
 * appends its own lines, so none waits for a keeper. A failure to write is nobody's failure.
 */
#pragma once

#include <pthread.h>

#include "sandbox/command.h"
#include "sandbox/result.h"

/* A log that has reached this size gets the suffix, and replaces the one that had it. */
#define EVENT_LOG_LIMIT (2 * MIB)
#define EVENT_LOG_OLDER ".1"

/* These take the event, and do nothing if `path` is NULL. "time" is now unless the event has it. */
void event_write(const char *path, json_t *event);
void event_write_command(const char *path, const Command *command, int pid, uint64_t start_us);
/* Also writes the entries of `denied` that no relay has told of: those from this index on. */
void event_write_exit(const char *path, const Result *result, int pid, size_t first_denial);

/* The owner's events, from any thread. They wait in memory until the sandbox has a log. */
typedef struct {
    pthread_mutex_t lock;
    char *path;
    Buf waiting;
} EventLog;

#define EVENT_LOG_INIT                                                                             \
    {                                                                                              \
        .lock = PTHREAD_MUTEX_INITIALIZER                                                          \
    }

/* Once at most. Copies the path. */
int event_log_open(EventLog *log, const char *path, Error *err);
void event_log_add(EventLog *log, json_t *event);
void event_log_free(EventLog *log);
