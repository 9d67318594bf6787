#include "tools/run/clip.h"

#include <inttypes.h>

#include "base/text.h"
#include "workspace/files.h"

enum {
    OUTPUTS_KEPT = 20
};

static size_t step_over(const char *data, size_t size)
{
    return MAX(utf8_length(data, size), 1);
}

size_t count_characters(const char *data, size_t size, size_t most)
{
    size_t count = 0;
    for (size_t at = 0; at < size && count <= most; at += step_over(data + at, size - at))
        count++;
    return count;
}

size_t characters_size(const char *data, size_t size, size_t count)
{
    size_t at = 0;
    for (; at < size && count > 0; count--)
        at += step_over(data + at, size - at);
    return at;
}

/* Where the last `count` characters start. */
static size_t tail_start(const char *data, size_t size, size_t count)
{
    size_t from = size - MIN(size, 4 * (count + 1));
    size_t there = count_characters(data + from, size - from, SIZE_MAX);
    return from + characters_size(data + from, size - from, there - MIN(there, count));
}

static const char *output_path(const Toolbox *toolbox, Arena *arena, unsigned number)
{
    return arena_printf(arena, "%s/output-%u.txt", toolbox->scratch, number);
}

static const char *save_output(Toolbox *toolbox, Arena *arena, const Buf *content, Error *err)
{
    unsigned number = ++toolbox->outputs_saved;
    if (number > OUTPUTS_KEPT)
        best_effort(file_remove(toolbox->sandbox,
                                output_path(toolbox, arena, number - OUTPUTS_KEPT), 0, err));
    const char *path = output_path(toolbox, arena, number);
    return file_save(toolbox->sandbox, path, content->data, content->size, err) < 0 ? NULL : path;
}

json_t *clip_output(Toolbox *toolbox, Output *output, size_t room)
{
    const char *data = buf_text(&output->kept);
    size_t size = output->kept.size;
    if (count_characters(data, size, room) <= room)
        return json_null();

    AUTO_ARENA Arena arena = {0};
    Error err;
    const char *path = save_output(toolbox, &arena, &output->kept, &err);
    size_t head = characters_size(data, size, room / 2);
    size_t tail = size - tail_start(data, size, room - room / 2);

    Buf clipped = {0};
    buf_add(&clipped, data, head);
    buf_printf(&clipped, "\n[... %" PRIu64 " bytes left out; ",
               output->total - MIN(output->total, head + tail));
    if (!path)
        buf_printf(&clipped, "they could not be saved: %s", err.message);
    else
        buf_printf(&clipped, "%s in %s",
                   output->truncated ? "more of the start and end is" : "the whole output is",
                   path);
    buf_puts(&clipped, " ...]\n");
    buf_add(&clipped, data + size - tail, tail);

    buf_free(&output->kept);
    output->kept = clipped;
    output->truncated = true;
    return json_text(path);
}
