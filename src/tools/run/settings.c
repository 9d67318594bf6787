#include "tools/run/settings.h"

#include "base/path.h"
#include "workspace/files.h"

const char *call_folder(const Toolbox *toolbox, const ToolCall *call, Arena *arena)
{
    const Plan *plan = sandbox_plan(toolbox->sandbox);
    const char *cwd = call_text(call, "cwd");
    if (cwd && (same(cwd, "~") || starts_with(cwd, "~/")))
        return arena_printf(arena, "%s%s", toolbox_variable(toolbox, "HOME") ?: plan->home,
                            cwd + 1);
    return cwd ? path_join(arena, plan->cwd, cwd) : NULL;
}

int call_check_folder(const Toolbox *toolbox, const ToolCall *call, Error *err)
{
    AUTO_ARENA Arena arena = {0};
    const char *folder = call_folder(toolbox, call, &arena);
    if (!folder)
        return 0;
    AUTO_JSON json_t *info =
        file_stat(toolbox->sandbox, arena_printf(&arena, "%s/.", folder), 0, err);
    if (info || !same(err->code, "file"))
        return info ? 0 : -1;
    errno = err->errnum;
    fail_errno_as(err, "file", "use %s as cwd", folder);
    return with_fix(err, "name a folder that exists; a relative one starts at the working folder");
}

bool call_has_settings(const ToolCall *call)
{
    return call_text(call, "cwd") || json_object_size(call_value(call, "env")) > 0;
}

int command_take_settings(Command *command, const Toolbox *toolbox, const ToolCall *call,
                          Error *err)
{
    command->cwd = call_folder(toolbox, call, &command->arena);
    const char *name;
    const json_t *value;
    json_object_foreach ((json_t *)call_value(call, "env"), name, value)
        if (command_assign(command,
                           arena_printf(&command->arena, "%s=%s", name, json_string_value(value)),
                           err) < 0)
            return -1;
    return command->arena.failed ? fail_memory(err) : 0;
}

size_t call_room(const ToolCall *call)
{
    return (size_t)call_number(call, "max_characters", 0) ?: TOOL_OUTPUT_CHARACTERS;
}
