#include <inttypes.h>

#include "base/text.h"
#include "helper/builtin/tools.h"
#include "tools/files/inside.h"

enum {
    USUAL_MATCHES = 200,
    MOST_MATCHES = 2000,
    MOST_TEXT = 200000, /* bytes, since paths can be long */
};

static json_t *glob_reply(const GlobHead *head, const Buf *found)
{
    AUTO_BUF Buf text = {0};
    json_t *paths = json_array();
    const char *end = buf_text(found) + found->size;
    for (const char *at = buf_text(found); at < end && text.size < MOST_TEXT;
         at += strlen(at) + 1) {
        json_array_append_new(paths, json_text(at));
        text_add_printable(&text, at);
        buf_putc(&text, '\n');
    }
    size_t shown = json_array_size(paths);
    if (head->matches == 0)
        buf_puts(&text, "nothing matches; start the pattern with **/ to look in every folder, and "
                        "end it with / to find folders\n");
    if (shown < head->matches)
        buf_printf(&text, "[the newest %zu of %" PRIu64 "; narrow the pattern or raise `limit`]\n",
                   shown, head->matches);
    if (head->passed_over)
        buf_puts(&text, "[** left out installed packages and caches; name such a folder to look in "
                        "it, as in node_modules/**/*.js]\n");
    if (head->gave_up)
        buf_puts(&text, "[the tree is too large to search to its end; give a narrower `path`]\n");
    return reply_new(&text,
                     json_pack("{so sI sb}", "files", paths, "total", (json_int_t)head->matches,
                               "truncated", shown < head->matches || head->gave_up));
}

static json_t *run_glob(const ToolCall *call, Error *err)
{
    AUTO_ARENA Arena arena = {0};
    const char *pattern = call_text(call, "pattern");
    int count = (int)MIN(call_number(call, "limit", 0), MOST_MATCHES) ?: USUAL_MATCHES;
    const char *argv[] = {BUILTIN_GLOB, inside_path(call, &arena), inside_expand(pattern, &arena),
                          arena_printf(&arena, "%d", count), NULL};
    GlobHead head;
    AUTO_BUF Buf found = {0};
    if (arena.failed || inside_query(&(Query){argv, "search", &head, sizeof head, &found}, err) < 0)
        return inside_advise(err);
    return glob_reply(&head, &found);
}

static const Parameter parameters[] = {
    {"pattern", PARAMETER_NAME, true,
     "Such as *.csv, **/*.py or src/**/*.{c,h}. With a / at its end it finds folders."},
    {"path", PARAMETER_TEXT, false, "The folder to start in; by default the working folder."},
    {"limit", PARAMETER_COUNT, false, "How many at most; by default 200, up to 2000."},
    {0},
};

const Tool glob_tool = {
    .name = "glob",
    .title = "Find files by name",
    .description = "List the files whose paths match a pattern, newest first.",
    .traits = TOOL_READ_ONLY | TOOL_IDEMPOTENT,
    .parameters = parameters,
    .result_schema = "{\"files\": {\"type\": \"array\", \"items\": {\"type\": \"string\"}},"
                     "\"total\": {\"type\": \"integer\"}, \"truncated\": {\"type\": \"boolean\"}}",
    .run_confined = run_glob,
};
