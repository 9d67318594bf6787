#include "workspace/log.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/io.h"
#include "base/path.h"
#include "base/text.h"
#include "os/wakeup.h"
#include "sandbox/event_log.h"
#include "workspace/columns.h"
#include "workspace/listing.h"
#include "workspace/operation.h"

#define LOG "log"

const char *log_path(const Store *store, Arena *arena)
{
    return path_join(arena, store->path, LOG);
}

void log_add(const Store *store, json_t *event)
{
    AUTO_ARENA Arena arena = {0};
    event_write(log_path(store, &arena), event);
}

/* Reading */

static int open_part(const Store *store, const char *name)
{
    return openat(store->folder, name, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
}

static bool is_same_file(int one, int other)
{
    struct stat first;
    struct stat second;
    return fstat(one, &first) == 0 && fstat(other, &second) == 0 && first.st_ino == second.st_ino;
}

/* The newest file is opened before the present one is read to its end, so a rename loses nothing.
 */
static void read_more(LogReader *reader)
{
    buf_drop_front(&reader->unread, reader->used);
    reader->used = 0;
    AUTO_CLOSE int newest = open_part(reader->store, LOG);
    if (!reader->has_begun)
        reader->file = open_part(reader->store, LOG EVENT_LOG_OLDER);
    reader->has_begun = true;
    if (reader->file >= 0)
        best_effort(read_all(reader->file, &reader->unread, 4 * EVENT_LOG_LIMIT));
    if (newest < 0 || is_same_file(newest, reader->file))
        return;
    close_fd(&reader->file);
    reader->file = take_fd(&newest);
    best_effort(read_all(reader->file, &reader->unread, 4 * EVENT_LOG_LIMIT));
}

/* A line that a full disk has cut short is passed over. */
static json_t *take_event(LogReader *reader, const char *word)
{
    for (;;) {
        const char *line = buf_text(&reader->unread) + reader->used;
        const char *end = memchr(line, '\n', reader->unread.size - reader->used);
        if (!end)
            return NULL;
        size_t size = (size_t)(end - line);
        reader->used += size + 1;
        AUTO_JSON json_t *event = !word || memmem(line, size, word, strlen(word))
                                      ? json_loadb(line, size, 0, NULL)
                                      : NULL;
        if (json_get_text(event, "event"))
            return TAKE(event);
    }
}

json_t *log_next(LogReader *reader, const char *word)
{
    json_t *event = take_event(reader, word);
    if (!event)
        read_more(reader);
    return event ?: take_event(reader, word);
}

bool log_has_ended(const Store *store)
{
    if (store_is_unnamed(store) && listing_has_ended(store))
        return true;
    return faccessat(store->folder, STORE_RECORD, F_OK, 0) < 0 && errno == ENOENT;
}

void log_reader_close(LogReader *reader)
{
    close_fd(&reader->file);
    buf_free(&reader->unread);
}

/* Showing */

static const char *text_at(const json_t *event, const char *key)
{
    return json_get_text(event, key) ?: "";
}

static long long number_at(const json_t *event, const char *key)
{
    return json_integer_value(json_object_get(event, key));
}

static void describe_command(const json_t *event, Buf *out)
{
    const json_t *words = json_object_get(event, "command");
    buf_printf(out, "[%lld]%s", number_at(event, "pid"),
               json_array_size(words) ? "" : " (a call of the python tool)");
    for (size_t at = 0; at < json_array_size(words); at++) {
        buf_putc(out, ' ');
        text_add_quoted(out, json_string_value(json_array_get(words, at)) ?: "");
    }
}

static void describe(const json_t *event, Buf *out)
{
    const char *type = text_at(event, "event");
    if (same(type, "command"))
        describe_command(event, out);
    else if (same(type, "exit"))
        buf_printf(out, "[%lld] %s, status %lld, after %lld ms", number_at(event, "pid"),
                   text_at(event, "status"), number_at(event, "code"), number_at(event, "wall_ms"));
    else if (same(type, "refused"))
        buf_printf(out, "%s; fix: %s", text_at(event, "target"), text_at(event, "fix"));
    else if (same(type, "secret"))
        buf_printf(out, "%s went to %s", text_at(event, "name"), text_at(event, "target"));
    else if (same(type, "question"))
        buf_printf(out, "%s waits until %s", text_at(event, "target"),
                   time_at(event, "expires", true).text);
    else if (json_object_get(event, "option"))
        buf_printf(out, "--%s %s", text_at(event, "option"), text_at(event, "value"));
    else
        buf_puts(out, text_at(event, "text"));
    if (number_at(event, "left_out"))
        buf_printf(out, " (%lld before it were left out)", number_at(event, "left_out"));
}

static void add_line(const json_t *event, bool as_text, Buf *out)
{
    if (as_text) {
        AUTO_BUF Buf line = {0};
        buf_printf(&line, "%s  %-8s  ", time_at(event, "time", true).text, text_at(event, "event"));
        describe(event, &line);
        text_add_printable(out, buf_text(&line));
    } else {
        json_add(out, event, false);
    }
    buf_putc(out, '\n');
}

static int write_new(const OperationCall *call, LogReader *reader, Error *err)
{
    AUTO_BUF Buf text = {0};
    for (json_t *event; (event = log_next(reader, NULL)); json_decref(event))
        add_line(event, call->as_text, &text);
    if (text.failed || reader->unread.failed)
        return fail_memory(err);
    return text.size ? call->write(call->listener, &text, err) : 0;
}

static json_t *list_events(LogReader *reader)
{
    AUTO_JSON json_t *events = json_array();
    for (json_t *event; (event = log_next(reader, NULL));)
        if (json_array_append_new(events, event) < 0)
            return NULL;
    return reader->unread.failed ? NULL : TAKE(events);
}

json_t *op_log(OperationCall *call, Error *err)
{
    CLEANUP(log_reader_close) LogReader reader = LOG_READER(call->store);
    if (!call->write)
        return list_events(&reader);
    for (;;) {
        bool is_last = !operation_flag(call, "follow") || log_has_ended(call->store);
        if (write_new(call, &reader, err) < 0)
            return NULL;
        if (is_last || wait_readable(call->cancel_fd, -1, LOG_POLL_MS))
            return json_null();
    }
}
