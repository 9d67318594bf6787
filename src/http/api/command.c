#include "http/api/command.h"

#include "base/text.h"
#include "http/api/body.h"
#include "http/variant.h"
#include "policy/explain.h"
#include "policy/file.h"
#include "policy/quantity.h"

/* A name without a value would copy the variable from the server's own environment. */
int command_take_env(Command *command, json_t *env, Error *err)
{
    if (!json_is_object(env))
        return fail(err, "request", "env must be an object whose values are strings");
    const char *name;
    const json_t *value;
    json_object_foreach (env, name, value) {
        if (!*name || strpbrk(name, "=*"))
            return fail(err, "request", "env: \"%.60s\" is not the name of a variable", name);
        const char *text = body_text(value, name, err);
        if (!text)
            return with_context(err, "env");
        const char *entry = arena_printf(&command->arena, "%s=%s", name, text);
        if (policy_add(command->options, OPT_ENV, entry, NULL, NULL, err) < 0)
            return blame_request(err);
    }
    return 0;
}

static int take_input(Command *command, const char *key, const json_t *value, Error *err)
{
    if (same(key, "stdin") && json_is_string(value)) {
        buf_add(&command->input, json_string_value(value), json_string_length(value));
    } else {
        const char *text = body_text(value, key, err);
        if (!text)
            return -1;
        if (strlen(text) % 4 || strpbrk(text, " \t\r\n") ||
            !base64_add_decoded(&command->input, text))
            return fail(err, "request", "stdin_base64 is not base64");
    }
    return command->input.failed ? fail_memory(err) : 0;
}

static int take_unset_env(Command *command, const json_t *names, Error *err)
{
    if (!json_is_array(names))
        return fail(err, "request", "unset_env must be an array of strings");
    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *name = body_text(json_array_get(names, i), "each item of unset_env", err);
        if (!name || policy_add(command->options, OPT_UNSET_ENV, name, NULL, NULL, err) < 0)
            return blame_request(err);
    }
    return 0;
}

/* Numbers alone, in seconds and bytes, so that the schema can say exactly what is taken. */
static int check_type(const Option *option, const json_t *value, Error *err)
{
    bool unused;
    double number = json_number_value(value);
    if (option->type == VALUE_FLAG)
        return body_flag(value, option->name, &unused, err);
    if (option->type == VALUE_TEXT)
        return body_text(value, option->name, err) ? 0 : -1;
    if (option->type == VALUE_TIME && number < 0.001)
        return fail(err, "request", "%s must be a number of seconds, 0.001 or more", option->name);
    bool is_whole = number >= 0x1p53 || (number >= 1 && number == (double)(uint64_t)number);
    if (option->type != VALUE_TIME && !is_whole)
        return fail(err, "request", "%s must be a whole number%s above zero", option->name,
                    option->type == VALUE_SIZE ? " of bytes" : "");
    return 0;
}

static int take_option(Command *command, const char *key, json_t *value, Error *err)
{
    OptionId id = 0;
    while (id < OPT_COUNT && !same(options[id].name, key))
        id++;
    if (id == OPT_COUNT)
        return fail(err, "request", "unknown key \"%.60s\"", key);
    /* A request has no terminal. */
    if (!(options[id].traits & OPTION_PER_CALL) || id == OPT_ALLOW_CLIPBOARD) {
        fail(err, "ceiling", "%s belongs to the server's policy, which no request changes", key);
        return with_fix(err, "start the server with %s", option_flag(id).text);
    }
    if (id == OPT_UNSET_ENV)
        return take_unset_env(command, value, err);
    if (check_type(&options[id], value, err) < 0)
        return -1;
    AUTO_JSON json_t *alone = json_pack("{sO}", key, value);
    if (!alone)
        return fail_memory(err);
    return policy_add_json(command->options, alone, "/", err) < 0 ? blame_request(err) : 0;
}

static int take_streaming(const json_t *value, Streaming *streaming, Error *err)
{
    if (json_is_boolean(value))
        *streaming = json_is_true(value) ? STREAMING_TEXT : STREAMING_OFF;
    else if (json_is_text(value) && same(json_string_value(value), "bytes"))
        *streaming = STREAMING_BYTES;
    else
        return fail(err, "request", "stream must be true or false, or \"bytes\"");
    return 0;
}

static int take_field(Command *command, const char *key, json_t *value, Streaming *streaming,
                      Error *err)
{
    if (same(key, "command"))
        return 0;
    if (same(key, "stream"))
        return take_streaming(value, streaming, err);
    if (same(key, "env"))
        return command_take_env(command, value, err);
    if (same(key, "stdin") || same(key, "stdin_base64"))
        return take_input(command, key, value, err);
    if (same(key, "terminal")) {
        bool wanted;
        return body_flag(value, key, &wanted, err) < 0
                   ? -1
                   : command_set(command, key, wanted ? "true" : "false", err);
    }
    if (!same(key, "cwd"))
        return take_option(command, key, value, err);
    const char *cwd = body_text(value, key, err);
    return !cwd || command_set(command, key, cwd, err) < 0 ? blame_request(err) : 0;
}

static int check_limits(const Policy *wanted, const Site *site, Error *err)
{
    const Plan ceiling = {.policy = site->policy, .limits = site->ceiling};
    for (OptionId id = 0; id < OPT_COUNT; id++) {
        uint64_t most = policy_has(wanted, id) ? explain_limit(&ceiling, id) : 0;
        if (most == 0 || policy_number(wanted, id) <= most)
            continue;
        if (options[id].type == VALUE_COUNT)
            fail(err, "ceiling", "%s may be at most %llu", options[id].name,
                 (unsigned long long)most);
        else
            fail(err, "ceiling", "%s may be at most %s", options[id].name,
                 (options[id].type == VALUE_TIME ? time_text(most) : size_text(most)).text);
        return with_fix(err, "ask for less, or start the server with a larger %s",
                        option_flag(id).text);
    }
    return 0;
}

/* Takes the field out of the body. */
static int take_image(Command *command, const Site *site, json_t *body, const char **image,
                      Error *err)
{
    const json_t *given = json_object_get(body, "image");
    const char *name = given ? variant_check_image(site, given, err) : NULL;
    *image = name ? arena_copy(&command->arena, name) : NULL;
    return given && !name ? -1 : (json_object_del(body, "image"), 0);
}

Command *command_from_call(HttpCall *call, Streaming *streaming, const char **image, Error *err)
{
    AUTO_JSON json_t *body = body_object(call, err);
    AUTO_VEC Strings argv = {0};
    if (!body || body_texts(json_object_get(body, "command"), "command", &argv, err) < 0)
        return NULL;
    if (json_object_get(body, "stdin") && json_object_get(body, "stdin_base64")) {
        fail(err, "request", "give stdin or stdin_base64, not both");
        return NULL;
    }
    AUTO_COMMAND Command *command =
        check_memory(vec_push(&argv, NULL) ? command_new(argv.items) : NULL, err);
    if (!command)
        return NULL;
    if (image && take_image(command, call_site(call), body, image, err) < 0)
        return NULL;
    command->needs_whole_output = true;
    const char *key;
    json_t *value;
    json_object_foreach (body, key, value)
        if (take_field(command, key, value, streaming, err) < 0)
            return NULL;
    const char *user = policy_text(command->options, OPT_USER);
    if (check_limits(command->options, call_site(call), err) < 0 ||
        (user && variant_check_user(call_site(call), user, err) < 0))
        return NULL;
    /* A stream is sent as it comes, so the Result need keep none of it. */
    return *streaming && command_set(command, "max_output", "1", err) < 0 ? NULL : TAKE(command);
}
