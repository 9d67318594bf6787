#include "tools/run/render.h"

#include <inttypes.h>

#include "base/path.h"
#include "base/text.h"
#include "tools/files/image.h"
#include "tools/files/inside.h"
#include "tools/run/clip.h"
#include "tools/run/redraw.h"
#include "tools/run/shown.h"

enum {
    FILES_NAMED = 20,
    MOST_NAMED_IN_ONE_LEVEL = 100,
};

/* Files */

static const char *path_at(const json_t *files, size_t index)
{
    return json_text_at(json_array_get(files, index), 0);
}

static size_t depth_of(const char *path)
{
    size_t depth = 0;
    for (; *path; path++)
        depth += *path == '/';
    return depth;
}

/* A build's inner files would crowd out its output, so a long list loses its deepest levels. */
static size_t deepest_named(const json_t *files)
{
    for (size_t depth = 0, named = 0;; depth++) {
        size_t level = 0;
        for (size_t i = 0; i < json_array_size(files); i++)
            level += depth_of(path_at(files, i)) == depth;
        if (named > 0 && named + level > FILES_NAMED)
            return depth - 1;
        named += level;
        if (named == json_array_size(files))
            return depth;
    }
}

static json_t *list_files(Buf *text, const json_t *files, bool is_incomplete)
{
    json_t *paths = json_array();
    size_t deepest = deepest_named(files);
    size_t named = 0;
    size_t deeper = 0;
    for (size_t i = 0; i < json_array_size(files); i++) {
        const char *path = path_at(files, i);
        json_array_append_new(paths, json_text(path));
        deeper += depth_of(path) > deepest;
        if (depth_of(path) > deepest || named == MOST_NAMED_IN_ONE_LEVEL)
            continue;
        buf_puts(text, named++ ? ", " : "\nfiles made or changed: ");
        text_add_printable(text, path);
    }
    if (named + deeper < json_array_size(files))
        buf_printf(text, ", and %zu more", json_array_size(files) - named);
    else if (deeper > 0)
        buf_printf(text, ", and %zu in deeper folders", deeper);
    if (is_incomplete)
        buf_puts(text, named ? " (and perhaps others)" : "\nfiles made or changed: not known");
    return paths;
}

/* Output */

typedef struct {
    const json_t *sent;
    size_t index;
    Buf forms[2]; /* by Form; they borrow */
    Buf redrawn;
    json_t *path; /* where it was saved, or null if that failed; NULL until it is tried */
    Error problem;
} Stream;

typedef enum {
    FORM_EXACT,
    FORM_SEEN, /* as on a terminal */
} Form;

static void stream_open(Stream *stream, const json_t *streams, size_t index)
{
    *stream = (Stream){json_array_get(streams, index), index};
    Buf exact = json_view(json_object_get(stream->sent, "text"));
    bool is_redrawn = redraw_is_needed(&exact);
    if (is_redrawn)
        redraw_add(&stream->redrawn, exact.data, exact.size);
    stream->forms[FORM_EXACT] = exact;
    stream->forms[FORM_SEEN] = is_redrawn ? stream->redrawn : exact;
}

static void add_whereabouts(Buf *out, Stream *stream)
{
    if (!stream->path)
        stream->path = channel_ask(&host_channel, ASK_SAVE_OUTPUT,
                                   json_integer((json_int_t)stream->index), NULL, &stream->problem)
                           ?: json_null();
    const char *path = json_string_value(stream->path);
    if (!path)
        buf_printf(out, "they could not be saved: %s", stream->problem.message);
    else if (json_get_flag(stream->sent, "truncated"))
        buf_printf(out, "more of the start and end is in %s", path);
    else
        buf_printf(out, "the whole output is in %s", path);
}

/*
 * Each stream has half of the room, and whatever the other leaves unused. Of one that is longer, it
 * adds head and tail around a line that says where all of it is saved, and returns true.
 */
static bool clip(Buf *out, Stream *stream, const Stream *other, Form form, size_t room)
{
    const Buf *text = &stream->forms[form];
    room -= MIN(count_characters(other->forms[form].data, other->forms[form].size, room), room / 2);
    if (count_characters(text->data, text->size, room) <= room) {
        buf_add(out, buf_text(text), text->size);
        return false;
    }
    size_t head = characters_size(text->data, text->size, room / 2);
    size_t tail = text->size - tail_start(text->data, text->size, room - room / 2);
    uint64_t total = (uint64_t)json_get_integer(stream->sent, "total");
    total = total - MIN(total, stream->forms[FORM_EXACT].size) + text->size;
    buf_add(out, text->data, head);
    buf_printf(out, "\n[... %" PRIu64 " bytes left out; ", total - MIN(total, head + tail));
    add_whereabouts(out, stream);
    buf_puts(out, " ...]\n");
    buf_add(out, text->data + text->size - tail, tail);
    return true;
}

/* What a Result has beside a stream's text. A job's log has neither field. */
static void add_result_fields(json_t *fields, const char *key, const Buf *shown, bool is_cut)
{
    AUTO_ARENA Arena arena = {0};
    const char *truncated = arena_printf(&arena, "%s_truncated", key);
    if (!json_object_get(fields, truncated))
        return;
    if (is_cut)
        json_object_set_new(fields, truncated, json_true());
    if (utf8_is_valid(buf_text(shown), shown->size))
        return;
    AUTO_BUF Buf encoded = {0};
    base64_add(&encoded, shown->data, shown->size);
    json_object_set_new(fields, arena_printf(&arena, "%s_base64", key), json_raw(&encoded));
}

static void add_stream(Buf *text, const json_t *request, Stream *stream, const Stream *other)
{
    AUTO_ARENA Arena arena = {0};
    AUTO_BUF Buf seen = {0};
    AUTO_BUF Buf field = {0};
    size_t room = (size_t)json_get_integer(request, "room");
    clip(&seen, stream, other, FORM_SEEN, room);
    Form form = json_get_flag(request, "is_brief") ? FORM_SEEN : FORM_EXACT;
    bool is_cut = clip(&field, stream, other, form, room);

    json_t *fields = json_object_get(request, "fields");
    const char *key = json_get_text(stream->sent, "key");
    json_object_set_new(fields, key, json_text_sized(buf_text(&field), field.size));
    json_object_set(fields, arena_printf(&arena, "%s_file", key), stream->path ?: json_null());
    add_result_fields(fields, key, &field, is_cut);
    if (seen.size == 0)
        return;
    buf_printf(text, "%s--- %s ---\n", text->size && text->data[text->size - 1] != '\n' ? "\n" : "",
               json_get_text(stream->sent, "heading"));
    buf_add(text, seen.data, seen.size);
}

static void add_streams(Buf *text, const json_t *request)
{
    Stream streams[2];
    for (size_t i = 0; i < COUNT(streams); i++)
        stream_open(&streams[i], json_object_get(request, "streams"), i);
    for (size_t i = 0; i < COUNT(streams) && streams[i].sent; i++)
        add_stream(text, request, &streams[i], &streams[1 - i]);
    for (size_t i = 0; i < COUNT(streams); i++) {
        text->failed |= streams[i].redrawn.failed;
        buf_free(&streams[i].redrawn);
        json_decref(streams[i].path);
    }
}

/* Images */

static void attach_files(json_t *reply, const json_t *files, const char *workdir)
{
    for (size_t i = 0, tried = 0; i < json_array_size(files); i++) {
        json_int_t size = json_integer_value(json_array_get(json_array_get(files, i), 1));
        const char *path = path_at(files, i);
        if (!image_is_named(path) || size > ORIGINAL_MAX_SIZE || tried++ >= IMAGES_MAX_COUNT)
            continue;
        AUTO_ARENA Arena arena = {0};
        AUTO_BUF Buf content = {0};
        Error err;
        if (inside_load(path_join(&arena, workdir, path), &content, ORIGINAL_MAX_SIZE, &err) == 0)
            best_effort(image_attach(reply, path, &content, &err));
    }
}

json_t *render_reply(void *context UNUSED, const json_t *request, Error *err UNUSED)
{
    const json_t *files = json_object_get(request, "files");
    bool is_incomplete = json_get_flag(request, "incomplete");
    json_t *fields = json_object_get(request, "fields");

    AUTO_BUF Buf text = {0};
    buf_puts(&text, json_get_text(request, "head"));
    AUTO_JSON json_t *paths = list_files(&text, files, is_incomplete);
    add_streams(&text, request);
    if (files) {
        json_object_set(fields, "files", paths);
        json_object_set_new(fields, "files_truncated", json_boolean(is_incomplete));
        json_object_set_new(fields, "images", json_array());
    }

    json_t *reply = reply_new(&text, json_incref(fields));
    if (json_get_flag(request, "failed"))
        reply_set_failed(reply);
    attach_files(reply, files, json_get_text(request, "workdir"));
    shown_attach(reply, request);
    return reply_to_text(reply);
}
