#include "tools/tool.h"

#include <ctype.h>

#include "tools/delegate.h"

/* Past this a double no longer holds every whole number. */
static const double LARGEST_NUMBER = 9e15;

static bool is_name(const json_t *value)
{
    return json_is_text(value) && json_string_length(value) > 0;
}

static bool is_string(const json_t *value)
{
    return json_is_string(value);
}

static bool is_flag(const json_t *value)
{
    return json_is_boolean(value);
}

static bool is_count(const json_t *value)
{
    double number = json_number_value(value);
    return json_is_number(value) && number >= 0 && number <= LARGEST_NUMBER &&
           number == (double)(uint64_t)number;
}

static bool is_seconds(const json_t *value)
{
    return json_number_value(value) > 0;
}

static bool are_variables(const json_t *variables)
{
    static const char allowed[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789";
    const char *name;
    const json_t *value;
    json_object_foreach ((json_t *)variables, name, value)
        if (!*name || isdigit((unsigned char)*name) || name[strspn(name, allowed)] ||
            !json_is_text(value))
            return false;
    return json_is_object(variables);
}

static const struct {
    const char *schema_type;
    const char *wanted;
    bool (*fits)(const json_t *value);
} types[] = {
    [PARAMETER_TEXT] = {"string", "a string without NUL", json_is_text},
    [PARAMETER_BYTES] = {"string", "a string", is_string},
    [PARAMETER_NAME] = {"string", "a string that is not empty and has no NUL", is_name},
    [PARAMETER_FLAG] = {"boolean", "true or false", is_flag},
    [PARAMETER_COUNT] = {"integer", "a whole number, 0 or more", is_count},
    [PARAMETER_SECONDS] = {"number", "a number of seconds above 0", is_seconds},
    [PARAMETER_VARIABLES] = {"object", "an object of strings, under names such as MY_NAME_2",
                             are_variables},
};

#define parameter_each(parameter, tool)                                                            \
    for (const Parameter *parameter = (tool)->parameters; (parameter) && (parameter)->name;        \
         (parameter)++)

static json_t *split_choices(const char *choices)
{
    json_t *words = json_array();
    for (const char *at = choices; *at; at += *at == '|') {
        size_t length = strcspn(at, "|");
        json_array_append_new(words, json_stringn(at, length));
        at += length;
    }
    return words;
}

static json_t *input_schema(const Tool *tool)
{
    json_t *properties = json_object();
    json_t *required = json_array();
    parameter_each (parameter, tool) {
        json_t *choices = parameter->choices ? split_choices(parameter->choices) : NULL;
        json_t *members =
            parameter->type == PARAMETER_VARIABLES ? json_pack("{ss}", "type", "string") : NULL;
        json_object_set_new(
            properties, parameter->name,
            json_pack("{ss ss* so* so*}", "type", types[parameter->type].schema_type, "description",
                      parameter->description, "enum", choices, "additionalProperties", members));
        if (parameter->required)
            json_array_append_new(required, json_string(parameter->name));
    }
    return json_pack("{ss so so sb}", "type", "object", "properties", properties, "required",
                     required, "additionalProperties", false);
}

/* Nothing is required, because some clients check the result of a failed call against it too. */
static json_t *output_schema(const Tool *tool)
{
    json_t *properties = tool->result_schema ? json_loads(tool->result_schema, 0, NULL) : NULL;
    if (!properties)
        return NULL;
    json_object_set_new(properties, "error", json_pack("{s[ss]}", "type", "object", "null"));
    return json_pack("{ss so}", "type", "object", "properties", properties);
}

json_t *tool_describe(const Tool *tool)
{
    json_t *annotations =
        json_pack("{sb sb sb sb}", "readOnlyHint", (tool->traits & TOOL_READ_ONLY) != 0,
                  "destructiveHint", (tool->traits & TOOL_DESTRUCTIVE) != 0, "idempotentHint",
                  (tool->traits & TOOL_IDEMPOTENT) != 0, "openWorldHint",
                  (tool->traits & TOOL_USES_NETWORK) != 0);
    return json_pack("{ss ss* ss so so* so}", "name", tool->name, "title", tool->title,
                     "description", tool->description, "inputSchema", input_schema(tool),
                     "outputSchema", output_schema(tool), "annotations", annotations);
}

const json_t *call_value(const ToolCall *call, const char *name)
{
    const json_t *value = json_object_get(call->arguments, name);
    return json_is_null(value) ? NULL : value;
}

static int check_name(const Tool *tool, const char *name, Error *err)
{
    AUTO_BUF Buf names = {0};
    parameter_each (parameter, tool) {
        if (same(parameter->name, name))
            return 0;
        buf_printf(&names, "%s%s", names.size ? ", " : "", parameter->name);
    }
    fail(err, "bad_argument", "%s has no argument \"%s\"", tool->name, name);
    return with_fix(err, "it takes %s", names.size ? buf_text(&names) : "none");
}

static bool is_choice(const char *choices, const json_t *value)
{
    AUTO_JSON json_t *words = split_choices(choices);
    return json_array_has(words, value);
}

static int check_value(const Parameter *parameter, const json_t *value, Error *err)
{
    const char *wanted = types[parameter->type].wanted;
    if (!value && parameter->required)
        return fail(err, "bad_argument", "the argument \"%s\" is missing: give %s", parameter->name,
                    wanted);
    if (value && !types[parameter->type].fits(value))
        return fail(err, "bad_argument", "\"%s\" must be %s", parameter->name, wanted);
    if (value && parameter->choices && !is_choice(parameter->choices, value))
        return fail(err, "bad_argument", "\"%s\" must be one of %s", parameter->name,
                    parameter->choices);
    if (parameter->most && json_number_value(value) > parameter->most)
        return fail(err, "bad_argument", "\"%s\" may be at most %d", parameter->name,
                    parameter->most);
    return 0;
}

static int check_arguments(const Tool *tool, const ToolCall *call, Error *err)
{
    if (call->arguments && !json_is_object(call->arguments))
        return fail(err, "bad_argument", "the arguments must be a JSON object");
    const char *name;
    json_t *value;
    json_object_foreach ((json_t *)call->arguments, name, value)
        if (check_name(tool, name, err) < 0)
            return -1;
    parameter_each (parameter, tool)
        if (check_value(parameter, call_value(call, parameter->name), err) < 0)
            return -1;
    return 0;
}

json_t *tool_run(const Tool *tool, Toolbox *toolbox, const ToolCall *call)
{
    /* Stands if a tool gives nothing without saying why, as the JSON functions do. */
    Error err = {.code = "no_memory", .message = "out of memory"};
    json_t *reply = check_arguments(tool, call, &err) < 0
                        ? NULL
                        : (tool->run ?: delegate_tool)(toolbox, call, &err);
    return reply ?: reply_from_error(&err);
}

const char *call_text(const ToolCall *call, const char *name)
{
    return json_string_value(call_value(call, name));
}

const char *call_bytes(const ToolCall *call, const char *name, size_t *size)
{
    *size = json_string_length(call_value(call, name));
    return call_text(call, name);
}

bool call_flag(const ToolCall *call, const char *name)
{
    return json_is_true(call_value(call, name));
}

double call_number(const ToolCall *call, const char *name, double fallback)
{
    return call_value(call, name) ? json_number_value(call_value(call, name)) : fallback;
}
