#include "tools/run/shell_state.h"

#include "base/text.h"

static const char prelude[] = {
#include "tools/run/shell_state.sh.h"
    '\0'};

int shell_state_prepare(Command *command, const Toolbox *toolbox, const ToolCall *call, Error *err)
{
    AUTO_BUF Buf names = {0};
    AUTO_BUF Buf exports = {0};
    const char *name;
    const json_t *value;
    json_object_foreach ((json_t *)call_value(call, "env"), name, value) {
        buf_printf(&names, "%s ", name);
        buf_printf(&exports, "builtin export %s=", name);
        text_add_quoted(&exports, json_string_value(value));
        buf_putc(&exports, '\n');
    }
    Arena *arena = &command->arena;
    const char *const variables[][2] = {
        {"PRELUDE", prelude},
        {"STATE", arena_printf(arena, "%s/shell-state.sh", toolbox->scratch)},
        {"SAVES", call_flag(call, "background") ? "" : "yes"},
        {"CWD", call_folder(toolbox, call, arena) ?: ""},
        {"ENV", buf_text(&exports)},
        {"ENV_NAMES", buf_text(&names)},
    };
    for (size_t i = 0; i < COUNT(variables); i++)
        if (command_assign(command,
                           arena_printf(arena, "HUTCH_%s=%s", variables[i][0], variables[i][1]),
                           err) < 0)
            return -1;
    return arena->failed || names.failed || exports.failed ? fail_memory(err) : 0;
}
