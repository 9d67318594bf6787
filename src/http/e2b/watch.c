/* Watching a folder: as a stream, or through a watcher that the client asks now and then. */
#include "helper/builtin/envd.h"
#include "http/e2b/call.h"
#include "http/e2b/connect.h"
#include "wire/frame.h"
#include "wire/stream.h"
#include "workspace/builtin_call.h"

enum {
    MAX_WATCHERS = 32,
    MAX_EVENT_SIZE = 256 * KIB,
    MAX_EVENTS_SIZE = 16 * MIB,
    /* The watcher is a process inside, which a command could stop. */
    PATIENCE_MS = 60 * 1000,
};

/* It lives for as long as it is wanted, and not for the time that a command may take. */
#define WATCH_TIMEOUT_US ((uint64_t)LONGEST_TIMEOUT_S * 1000)

static const char *const type_names[WATCH_TYPE_COUNT] = {
    [WATCH_CREATE] = "EVENT_TYPE_CREATE", [WATCH_WRITE] = "EVENT_TYPE_WRITE",
    [WATCH_REMOVE] = "EVENT_TYPE_REMOVE", [WATCH_RENAME] = "EVENT_TYPE_RENAME",
    [WATCH_CHMOD] = "EVENT_TYPE_CHMOD",
};

struct Watcher {
    char id[RANDOM_HEX_SIZE];
    atomic_int holders;
    pthread_mutex_t turn; /* to read */
    char *folder;
    BuiltinCall builtin;
};

static void watcher_release(Watcher **held)
{
    Watcher *watcher = *held;
    if (!watcher || --watcher->holders > 0)
        return;
    builtin_call_drop(&watcher->builtin);
    free(watcher->folder);
    free(watcher);
}

#define AUTO_WATCHER CLEANUP(watcher_release)

static int fail_ended(Watcher *watcher, Error *err)
{
    builtin_call_finish(&watcher->builtin, errno == ETIMEDOUT ? EAGAIN : errno, err);
    if (err->errnum == ENOBUFS)
        return fail(err, "too_many", "more has changed in %s than could be kept", watcher->folder);
    if (err->errnum == EMFILE || err->errnum == ENOSPC)
        return with_fix(err, "raise the sysctl fs.inotify.max_user_instances or max_user_watches");
    return -1;
}

/* Returns the frame's size, and a FilesystemEvent unless it is WATCH_CAUGHT_UP. */
static ssize_t receive(Watcher *watcher, json_t **event, Error *err)
{
    AUTO_FRAME Frame frame = {0};
    *event = NULL;
    if (frame_receive(watcher->builtin.socket, &frame, MAX_EVENT_SIZE,
                      deadline_in_ms(PATIENCE_MS)) < 0)
        return fail_ended(watcher, err);
    if (frame.head.type == WATCH_CAUGHT_UP)
        return 0;
    Unpacker in = unpack_start(&frame.body);
    const char *name = unpack_text(&in);
    if (name && frame.head.type < WATCH_TYPE_COUNT)
        *event =
            json_pack("{so ss so*}", "name", json_text(name), "type", type_names[frame.head.type],
                      "entry", in.at < in.end ? e2b_unpack_entry(&in, watcher->folder) : NULL);
    return *event ? (ssize_t)frame.body.size
                  : fail(err, "protocol", "the watcher of %s is damaged", watcher->folder);
}

/* Adds the events up to the next WATCH_CAUGHT_UP, or as many as one reply should have. */
static int catch_up(Watcher *watcher, json_t *events, Error *err)
{
    for (size_t total = 0; total < MAX_EVENTS_SIZE;) {
        json_t *event;
        ssize_t size = receive(watcher, &event, err);
        if (!event)
            return (int)size;
        if (json_array_append_new(events, event) < 0)
            return fail_memory(err);
        total += (size_t)size + 256; /* about what jansson adds */
    }
    return 0;
}

/* Returns once the watch stands. What has changed until then is not reported. */
static Watcher *watcher_start(E2bCall *call, Error *err)
{
    bool is_recursive = false;
    bool wants_entries = false;
    const char *folder = field_path(call, "path", err);
    if (!folder || field_flag(call->message, "recursive", &is_recursive, err) < 0 ||
        field_flag(call->message, "includeEntry", &wants_entries, err) < 0)
        return NULL;
    AUTO_WATCHER Watcher *watcher = allocate(sizeof *watcher, err);
    if (!watcher)
        return NULL;
    *watcher = (Watcher){.holders = 1, .turn = PTHREAD_MUTEX_INITIALIZER, .builtin = BUILTIN_CALL};
    watcher->builtin.timeout_us = WATCH_TIMEOUT_US;
    const char flags[] = {is_recursive ? 'r' : '-', wants_entries ? 'e' : '-', '\0'};
    const char *argv[] = {BUILTIN_WATCH, folder, flags, NULL};
    AUTO_JSON json_t *earlier = json_array();
    if (!(watcher->folder = check_memory(strdup(folder), err)) ||
        random_hex(watcher->id, err) < 0 ||
        builtin_call_start(&watcher->builtin, call->workspace, argv, "watch", folder, err) < 0 ||
        catch_up(watcher, earlier, err) < 0)
        return NULL;
    return TAKE(watcher);
}

int e2b_watch(E2bCall *call, Error *err)
{
    HttpCall *http = call->http;
    uint64_t deadline_us = connect_deadline_us(http);
    AUTO_WATCHER Watcher *watcher = watcher_start(call, err);
    if (!watcher)
        return -1;
    call_never_ends(http);
    call_begin_stream(http, TYPE_CONNECT);
    for (json_t *message = json_pack("{s{}}", "start"); connect_send(http, 0, message, err) == 0;) {
        int ready = connect_wait(http, watcher->builtin.socket, deadline_us, err);
        json_t *event = NULL;
        if (ready < 0 || (ready && receive(watcher, &event, err) < 0))
            return -1;
        message = event ? json_pack("{so}", "filesystem", event) : json_pack("{s{}}", "keepalive");
    }
    return -1;
}

/* Watchers that are kept between calls */

static int keep(Live *live, Watcher *watcher, Error *err)
{
    HOLDING(&live->lock);
    if (live->watchers.count == MAX_WATCHERS) {
        fail(err, "too_many", "a sandbox may have at most %d watchers", MAX_WATCHERS);
        return with_fix(err, "stop one");
    }
    if (!vec_push(&live->watchers, watcher))
        return fail_memory(err);
    watcher->holders++;
    return 0;
}

int e2b_create_watcher(E2bCall *call, Error *err)
{
    AUTO_WATCHER Watcher *watcher = watcher_start(call, err);
    if (!watcher || keep(call->sandbox.live, watcher, err) < 0)
        return -1;
    return e2b_reply(call, json_pack("{ss}", "watcherId", watcher->id), err);
}

static Watcher *find(E2bCall *call, bool removes, Error *err)
{
    Live *live = call->sandbox.live;
    const char *id = json_get_text(call->message, "watcherId") ?: "";
    HOLDING(&live->lock);
    vec_each (place, &live->watchers) {
        Watcher *watcher = *place;
        if (!same(watcher->id, id))
            continue;
        if (removes)
            *place = live->watchers.items[--live->watchers.count];
        else
            watcher->holders++;
        return watcher;
    }
    fail(err, "not_found", "there is no watcher \"%.60s\"", id);
    return NULL;
}

/* It asks the watcher to catch up, so the reply has all that happened before this call. */
int e2b_read_watcher(E2bCall *call, Error *err)
{
    AUTO_WATCHER Watcher *watcher = find(call, false, err);
    if (!watcher)
        return -1;
    HOLDING(&watcher->turn);
    best_effort(stream_write(watcher->builtin.socket, "", 1));
    AUTO_JSON json_t *events = json_array();
    /* What came before a failure is given first. The next call meets the failure again. */
    if (catch_up(watcher, events, err) < 0 && json_array_size(events) == 0)
        return -1;
    return e2b_reply(call, json_pack("{sO}", "events", events), err);
}

int e2b_remove_watcher(E2bCall *call, Error *err)
{
    AUTO_WATCHER Watcher *watcher = find(call, true, err);
    return watcher ? e2b_reply(call, json_object(), err) : -1;
}

void watchers_end(Live *live)
{
    pthread_mutex_lock(&live->lock);
    __typeof__(live->watchers) ended = live->watchers;
    memset(&live->watchers, 0, sizeof live->watchers);
    pthread_mutex_unlock(&live->lock);
    vec_each (watcher, &ended)
        watcher_release(watcher);
    vec_free(&ended);
}
