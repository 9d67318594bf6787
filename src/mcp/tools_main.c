/* hutch-tools: the confined process that parses what a sandbox could have written. */
#include <stdio.h>
#include <sys/stat.h>

#include "mcp/gateway/env_file.h"
#include "mcp/rpc.h"
#include "os/resident.h"
#include "os/wakeup.h"
#include "tools/confined/confine.h"
#include "tools/context/front_matter.h"
#include "tools/files/inside.h"
#include "tools/files/shrink.h"
#include "tools/run/render.h"
#include "tools/run/shown.h"

enum {
    IDLE_AFTER_MS = 200
};

static json_t *parse_skill(void *context UNUSED, const json_t *request, Error *err)
{
    Buf content = json_view(json_array_get(request, 1));
    return skill_file_parse(buf_text(&content), content.size, json_text_at(request, 0), err);
}

static json_t *parse_message(void *context UNUSED, const json_t *line, Error *err)
{
    return rpc_parse(json_string_value(line), json_string_length(line), err);
}

static json_t *parse_env_file(void *context UNUSED, const json_t *content, Error *err)
{
    AUTO_ARENA Arena arena = {0};
    AUTO_VEC Strings variables = {0};
    if (env_file_parse(json_string_value(content), json_string_length(content), &arena, &variables,
                       err) < 0)
        return NULL;
    json_t *list = json_array();
    vec_each (variable, &variables)
        json_array_append_new(list, json_string_nocheck(*variable));
    return list;
}

static HandlerTable handlers = {
    [ASK_TOOL] = inside_run_tool,  [ASK_RENDER] = render_reply,     [ASK_SKILL] = parse_skill,
    [ASK_MESSAGE] = parse_message, [ASK_ENV_FILE] = parse_env_file, [ASK_SHOWN] = shown_parse,
};

int main(void)
{
    struct stat info;
    if (fstat(CONFINED_FD, &info) < 0 || !S_ISSOCK(info.st_mode)) {
        fputs("hutch-tools is a part of hutch, and is not run by hand\n", stderr);
        return 125;
    }
    json_object_seed(0); /* which reads /dev/urandom */
    image_shrinker = image_shrink;
    heap_return_large_blocks(128 * KIB);
    if (chdir("/") < 0 || confine_tools() < 0)
        return 125;
    while (!host_channel.is_broken) {
        if (!wait_readable(CONFINED_FD, -1, IDLE_AFTER_MS))
            resident_shrink();
        channel_serve(&host_channel, &(Served){handlers});
    }
    /* An exit handler would need calls that the filter refuses. */
    _exit(EXIT_SUCCESS);
}
