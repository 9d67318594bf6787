#include "tools/run/render.h"

#include <inttypes.h>

#include "base/path.h"
#include "base/text.h"
#include "tools/files/image.h"
#include "tools/files/inside.h"
#include "tools/run/clip.h"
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

static Buf text_of(const json_t *stream)
{
    return json_view(json_object_get(stream, "text"));
}

/* Has the whole stream saved, and keeps head and tail around a line that says where. */
static json_t *clip(Buf *out, const json_t *streams, size_t index, size_t room)
{
    const json_t *stream = json_array_get(streams, index);
    Buf text = text_of(stream);
    size_t head = characters_size(text.data, text.size, room / 2);
    size_t tail = text.size - tail_start(text.data, text.size, room - room / 2);
    uint64_t total = (uint64_t)json_get_integer(stream, "total");
    Error err;
    AUTO_JSON json_t *path =
        channel_ask(&host_channel, ASK_SAVE_OUTPUT, json_integer((json_int_t)index), NULL, &err);

    buf_add(out, text.data, head);
    buf_printf(out, "\n[... %" PRIu64 " bytes left out; ", total - MIN(total, head + tail));
    if (!path)
        buf_printf(out, "they could not be saved: %s", err.message);
    else if (json_get_flag(stream, "truncated"))
        buf_printf(out, "more of the start and end is in %s", json_string_value(path));
    else
        buf_printf(out, "the whole output is in %s", json_string_value(path));
    buf_puts(out, " ...]\n");
    buf_add(out, text.data + text.size - tail, tail);
    return json_text(json_string_value(path));
}

/* Each stream has half of the room, and whatever the other leaves unused. */
static size_t room_for(const json_t *streams, size_t index, size_t room)
{
    Buf other = text_of(json_array_get(streams, 1 - index));
    return room - MIN(count_characters(other.data, other.size, room), room / 2);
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

static void add_stream(Buf *text, json_t *fields, const json_t *streams, size_t index,
                       size_t all_room)
{
    AUTO_ARENA Arena arena = {0};
    AUTO_BUF Buf clipped = {0};
    const json_t *stream = json_array_get(streams, index);
    const char *key = json_get_text(stream, "key");
    Buf whole = text_of(stream);
    size_t room = room_for(streams, index, all_room);
    bool is_cut = count_characters(whole.data, whole.size, room) > room;
    json_t *path = is_cut ? clip(&clipped, streams, index, room) : json_null();
    const Buf *shown = is_cut ? &clipped : &whole;
    json_object_set_new(fields, key, json_text_sized(buf_text(shown), shown->size));
    json_object_set_new(fields, arena_printf(&arena, "%s_file", key), path);
    add_result_fields(fields, key, shown, is_cut);
    if (shown->size == 0)
        return;
    buf_printf(text, "%s--- %s ---\n", text->size && text->data[text->size - 1] != '\n' ? "\n" : "",
               json_get_text(stream, "heading"));
    buf_add(text, shown->data, shown->size);
}

/* Images */

static void attach_files(json_t *reply, const json_t *files, const char *workdir)
{
    for (size_t i = 0, tried = 0; i < json_array_size(files); i++) {
        json_int_t size = json_integer_value(json_array_get(json_array_get(files, i), 1));
        const char *path = path_at(files, i);
        if (!image_is_named(path) || size > IMAGE_MAX_SIZE || tried++ >= IMAGES_MAX_COUNT)
            continue;
        AUTO_ARENA Arena arena = {0};
        AUTO_BUF Buf content = {0};
        Error err;
        if (inside_load(path_join(&arena, workdir, path), &content, IMAGE_MAX_SIZE, &err) == 0)
            best_effort(image_attach(reply, path, &content, &err));
    }
}

json_t *render_reply(void *context UNUSED, const json_t *request, Error *err UNUSED)
{
    const json_t *streams = json_object_get(request, "streams");
    const json_t *files = json_object_get(request, "files");
    bool is_incomplete = json_get_flag(request, "incomplete");
    json_t *fields = json_object_get(request, "fields");

    AUTO_BUF Buf text = {0};
    buf_puts(&text, json_get_text(request, "head"));
    AUTO_JSON json_t *paths = list_files(&text, files, is_incomplete);
    for (size_t i = 0; i < json_array_size(streams); i++)
        add_stream(&text, fields, streams, i, (size_t)json_get_integer(request, "room"));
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
