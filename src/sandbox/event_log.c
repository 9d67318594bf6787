#include "sandbox/event_log.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <time.h>

#include "base/clock.h"
#include "base/redact.h"
#include "os/holding.h"

enum {
    MAX_COMMAND_SHOWN = 2000, /* bytes of all its words */
    MAX_SEARCHED = 16 * KIB,  /* of one word for credentials, before it is cut */
    MAX_WAITING = 64 * KIB,
};

/* Of the writers that find it full, the first renames it. The others see that by the inode. */
static void rotate(int log, const char *path)
{
    char older[PATH_MAX + sizeof EVENT_LOG_OLDER];
    snprintf(older, sizeof older, "%s" EVENT_LOG_OLDER, path);
    struct stat ours;
    struct stat named;
    if (flock(log, LOCK_EX | LOCK_NB) == 0 && fstat(log, &ours) == 0 && lstat(path, &named) == 0 &&
        ours.st_ino == named.st_ino)
        best_effort(rename(path, older));
}

/* One write with O_APPEND, so that the lines of different processes do not mix. */
static void append(const char *path, const Buf *lines)
{
    /* Past the caller's limit on files, a write would kill it with SIGXFSZ. */
    struct rlimit size;
    if (lines->failed || getrlimit(RLIMIT_FSIZE, &size) < 0 || size.rlim_cur < 2 * EVENT_LOG_LIMIT)
        return;
    AUTO_CLOSE int log = open(path, O_WRONLY | O_APPEND | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (log >= 0 && write(log, buf_text(lines), lines->size) > 0 &&
        lseek(log, 0, SEEK_CUR) >= (off_t)EVENT_LOG_LIMIT)
        rotate(log, path);
}

static void add_line(Buf *out, json_t *event)
{
    AUTO_JSON json_t *line = json_pack("{sI}", "time", (json_int_t)time(NULL));
    if (json_object_update_new(line, event) < 0)
        return;
    json_add(out, line, false);
    buf_putc(out, '\n');
}

void event_write(const char *path, json_t *event)
{
    AUTO_BUF Buf line = {0};
    add_line(&line, event);
    if (path)
        append(path, &line);
}

static json_t *words_of(const Command *command)
{
    json_t *words = json_array();
    size_t room = MAX_COMMAND_SHOWN;
    for (size_t at = 0; at < command->argv.count; at++) {
        bool is_last = at + 1 == command->argv.count;
        const char *given = (is_last ? command->last_word_shown : NULL) ?: command->argv.items[at];
        AUTO_FREE char *word = strndup(given, MAX_SEARCHED);
        if (!word)
            break;
        redact(word);
        size_t length = strlen(word);
        json_array_append_new(words, json_text_sized(word, MIN(length, room)));
        if (length >= room) {
            json_array_append_new(words, json_string("[cut]"));
            break;
        }
        room -= length + 1;
    }
    return words;
}

void event_write_command(const char *path, const Command *command, int pid, uint64_t start_us)
{
    if (!path)
        return;
    json_int_t started = (json_int_t)time(NULL) - (json_int_t)((now_us() - start_us) / 1000000);
    event_write(path, json_pack("{sI ss si so}", "time", started, "event", "command", "pid", pid,
                                "command", words_of(command)));
}

void event_write_exit(const char *path, const Result *result, int pid, size_t first_denial)
{
    if (!path)
        return;
    AUTO_BUF Buf lines = {0};
    for (size_t at = first_denial; at < json_array_size(result->denied); at++) {
        json_t *event = json_pack("{ss}", "event", "refused");
        json_object_update(event, json_array_get(result->denied, at));
        add_line(&lines, event);
    }
    add_line(&lines, json_pack("{ss si ss si sI}", "event", "exit", "pid", pid, "status",
                               status_name(result->status), "code", result_shell_status(result),
                               "wall_ms", (json_int_t)(result->wall_us / 1000)));
    append(path, &lines);
}

int event_log_open(EventLog *log, const char *path, Error *err)
{
    HOLDING(&log->lock);
    if (!(log->path = strdup(path)))
        return fail_memory(err);
    if (log->waiting.size)
        append(path, &log->waiting);
    buf_free(&log->waiting);
    return 0;
}

void event_log_add(EventLog *log, json_t *event)
{
    HOLDING(&log->lock);
    if (log->path)
        event_write(log->path, event);
    else if (log->waiting.size < MAX_WAITING)
        add_line(&log->waiting, event);
    else
        json_decref(event);
}

void event_log_free(EventLog *log)
{
    free(log->path);
    buf_free(&log->waiting);
}
