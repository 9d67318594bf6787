#include "base/path.h"
#include "policy/variable.h"
#include "tools/parts.h"

const Tool *const built_in_tools[] = {
    &shell_tool, &python_tool, &job_tool,  &read_tool,     &write_tool,
    &edit_tool,  &glob_tool,   &grep_tool, &notebook_tool, NULL,
};

const char *toolbox_variable(const Toolbox *toolbox, const char *name)
{
    return variable_value(&sandbox_plan(toolbox->sandbox)->env, name);
}

Toolbox *toolbox_new(Sandbox *sandbox, Jobs *jobs)
{
    Toolbox *toolbox = calloc(1, sizeof *toolbox);
    if (!toolbox)
        return NULL;
    toolbox->sandbox = sandbox;
    toolbox->jobs = jobs;
    toolbox->cursors = json_object();
    pthread_mutex_init(&toolbox->lock, NULL);
    pthread_mutex_init(&toolbox->change_lock, NULL);
    pthread_mutex_init(&toolbox->idle_lock, NULL);

    const char *temporary = toolbox_variable(toolbox, "TMPDIR") ?: "";
    toolbox->scratch =
        path_join(&toolbox->arena, temporary[0] == '/' ? temporary : "/tmp", ".hutch");
    toolbox_add_tools(toolbox, built_in_tools, NULL);
    if (turn_open(&toolbox->shell_turn) == 0 && toolbox->cursors && !toolbox->arena.failed &&
        !toolbox->tools.failed)
        return toolbox;
    toolbox_free(toolbox);
    return NULL;
}

void toolbox_free(Toolbox *toolbox)
{
    if (!toolbox)
        return;
    python_free(toolbox->python);
    wakeup_close(&toolbox->shell_turn);
    tracker_free(toolbox->tracker);
    while (toolbox->idle_count > 0)
        confined_stop(&toolbox->idle[--toolbox->idle_count]);
    pthread_mutex_destroy(&toolbox->idle_lock);
    pthread_mutex_destroy(&toolbox->lock);
    pthread_mutex_destroy(&toolbox->change_lock);
    json_decref(toolbox->cursors);
    vec_free(&toolbox->tools);
    vec_free(&toolbox->sources);
    arena_free(&toolbox->arena);
    free(toolbox);
}

void toolbox_add_tools(Toolbox *toolbox, const Tool *const *tools, void *state)
{
    for (; *tools; tools++)
        vec_push(&toolbox->tools, (AddedTool){*tools, state});
}

void toolbox_add_source(Toolbox *toolbox, const ToolSource *source)
{
    vec_push(&toolbox->sources, *source);
}

static AddedTool find_tool(const Toolbox *toolbox, const char *name)
{
    vec_each (added, &toolbox->tools)
        if (same(added->tool->name, name))
            return *added;
    return (AddedTool){0};
}

void toolbox_note_restore(Toolbox *toolbox)
{
    toolbox->follows_restore = true;
}

void *toolbox_state(const Toolbox *toolbox, const char *name)
{
    return find_tool(toolbox, name).state;
}

json_t *toolbox_list(Toolbox *toolbox)
{
    json_t *list = json_array();
    vec_each (added, &toolbox->tools)
        json_array_append_new(list, tool_describe(added->tool));
    vec_each (source, &toolbox->sources)
        source->list(source->state, list);
    return list;
}

static int fail_unknown(const Toolbox *toolbox, const char *name, Error *err)
{
    AUTO_BUF Buf names = {0};
    vec_each (added, &toolbox->tools)
        buf_printf(&names, "%s%s", names.size ? ", " : "", added->tool->name);
    fail(err, "unknown_tool", "there is no tool named \"%s\"", name);
    return with_fix(err, "hutch's own tools are %s", buf_text(&names));
}

json_t *toolbox_call(Toolbox *toolbox, const ToolCall *call, Error *err)
{
    const Tool *tool = find_tool(toolbox, call->name).tool;
    json_t *reply = tool ? tool_run(tool, toolbox, call) : NULL;
    bool found = tool != NULL;
    vec_each (source, &toolbox->sources)
        found = found || source->call(source->state, call, &reply);
    if (!found)
        fail_unknown(toolbox, call->name, err);
    else if (!reply)
        fail_memory(err);
    return reply;
}
