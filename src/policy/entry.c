#include "policy/entry.h"

#include <inttypes.h>
#include <sys/stat.h>

#include "policy/network/secret.h"
#include "policy/profile/login.h"
#include "policy/quantity.h"

static const char *const expected[] = {
    [VALUE_FLAG] = "true or false",
    [VALUE_TEXT] = "a string",
    [VALUE_CHOICE] = "a string",
    [VALUE_PATH] = "a path as a string",
    [VALUE_PATH_PAIR] = "a pair like [\"/source\", \"/target\"]",
    [VALUE_VARIABLE] = "a string",
    [VALUE_SIZE] = "a size like \"512M\", or a number of bytes",
    [VALUE_TIME] = "a time like \"30s\", or a number of seconds",
    [VALUE_COUNT] = "a whole number",
    [VALUE_PORTS] = "a port as a number or string",
};

int wrong_type(const json_t *found, const char *wanted, Error *err)
{
    static const char *const names[] = {
        [JSON_OBJECT] = "an object", [JSON_ARRAY] = "a list",  [JSON_STRING] = "a string",
        [JSON_INTEGER] = "a number", [JSON_REAL] = "a number", [JSON_TRUE] = "true",
        [JSON_FALSE] = "false",      [JSON_NULL] = "null",
    };
    return fail(err, "policy", "expected %s, found %s", wanted,
                found ? names[json_typeof(found)] : "nothing");
}

/* Without "%f", whose decimal point follows the caller's locale. */
static const char *number_text(Arena *arena, const json_t *number)
{
    if (json_is_integer(number))
        return arena_printf(arena, "%" JSON_INTEGER_FORMAT, json_integer_value(number));
    double real = json_real_value(number);
    const char *sign = real < 0 ? "-" : "";
    real = MIN(real < 0 ? -real : real, 1e18) + 0.5e-6;
    uint64_t whole = (uint64_t)real;
    unsigned millionths = (unsigned)((real - (double)whole) * 1e6);
    return millionths ? arena_printf(arena, "%s%" PRIu64 ".%06u", sign, whole, millionths)
                      : arena_printf(arena, "%s%" PRIu64, sign, whole);
}

/* A JSON value as it would be typed on the command line. */
static int read_text(Arena *arena, const json_t *json, ValueType type, const char **out, Error *err)
{
    bool numeric =
        type == VALUE_SIZE || type == VALUE_TIME || type == VALUE_COUNT || type == VALUE_PORTS;
    if (type == VALUE_FLAG && json_is_boolean(json)) {
        *out = json_is_true(json) ? "true" : "false";
    } else if (numeric && json_is_number(json)) {
        *out = number_text(arena, json);
    } else if (type != VALUE_FLAG && json && json_is_exact(json)) {
        AUTO_BUF Buf bytes = {0};
        if (!json_add_exact(&bytes, json))
            return fail(err, "policy", "the value holds a NUL byte, or damaged base64");
        *out = arena_copy(arena, buf_text(&bytes));
    } else {
        return wrong_type(json, expected[type], err);
    }
    return 0;
}

static int read_mode(const json_t *json, int *mode, Error *err)
{
    const char *text = json_string_value(json) ?: "";
    size_t length = strlen(text);
    if (length < 3 || length > 4 || strspn(text, "01234567") != length)
        return fail(err, "policy", "expected octal digits in a string, like \"0700\"");
    *mode = (int)strtol(text, NULL, 8);
    return *mode & ~01777 ? fail(err, "policy", "the most is \"1777\"") : 0;
}

static int read_optional(const json_t *json, Value *value, Error *err)
{
    value->is_optional = json_is_true(json);
    return json_is_boolean(json) ? 0 : wrong_type(json, expected[VALUE_FLAG], err);
}

static int read_field(const Reading *reading, const char *key, const json_t *json, Value *given,
                      Error *err)
{
    Arena *arena = &reading->policy->arena;
    bool pair = options[reading->id].type == VALUE_PATH_PAIR;
    const char *size = "";
    if (same(key, "optional"))
        return read_optional(json, given, err);
    if (same(key, pair ? "source" : "path"))
        return read_text(arena, json, VALUE_PATH, &given->text, err);
    if (pair ? same(key, "target") : reading->id == OPT_OVERLAY && same(key, "upper"))
        return read_text(arena, json, VALUE_PATH, &given->second, err);
    if (reading->id == OPT_TMPFS && same(key, "mode"))
        return read_mode(json, &given->mode, err);
    if (reading->id == OPT_TMPFS && same(key, "size"))
        return read_text(arena, json, VALUE_SIZE, &size, err) < 0
                   ? -1
                   : size_parse(size, &given->number, err);
    return fail(err, "policy", "unknown key; this entry takes %s and \"optional\"",
                pair                         ? "\"source\", \"target\""
                : reading->id == OPT_TMPFS   ? "\"path\", \"size\", \"mode\""
                : reading->id == OPT_OVERLAY ? "\"path\", \"upper\""
                                             : "\"path\"");
}

static int read_entry(const Reading *reading, const json_t *json, Value *given, Error *err)
{
    Arena *arena = &reading->policy->arena;
    ValueType type = options[reading->id].type;
    bool is_path = type == VALUE_PATH || type == VALUE_PATH_PAIR;
    if (is_path && json_is_object(json) && !json_is_exact(json)) {
        const char *key;
        json_t *field;
        json_object_foreach ((json_t *)json, key, field)
            if (read_field(reading, key, field, given, err) < 0)
                return with_context(err, "\"%.60s\"", key);
        return given->text ? 0
                           : fail(err, "policy", "\"%s\" is missing",
                                  type == VALUE_PATH ? "path" : "source");
    }
    if (type != VALUE_PATH_PAIR)
        return read_text(arena, json, type, &given->text, err);
    if (json_array_size(json) != 2)
        return wrong_type(json, expected[type], err);
    if (read_text(arena, json_array_get(json, 0), VALUE_PATH, &given->text, err) < 0)
        return -1;
    return read_text(arena, json_array_get(json, 1), VALUE_PATH, &given->second, err);
}

static bool is_absent(const char *path)
{
    struct stat info;
    return stat(path, &info) < 0 && (errno == ENOENT || errno == ENOTDIR);
}

/* Returns whether the entry stays. A mount is looked for at each start, and any other path now. */
static bool settle_optional(OptionId id, Value *value)
{
    value->is_optional = id == OPT_READ || id == OPT_WRITE || id == OPT_OVERLAY ||
                         options[id].type == VALUE_PATH_PAIR;
    bool need_not_exist = id == OPT_HIDE || id == OPT_HOLD || id == OPT_TMPFS ||
                          id == OPT_SETTINGS || options[id].traits & OPTION_INSIDE;
    return value->is_optional || need_not_exist || !is_absent(value->text);
}

static int add_given(const Reading *reading, Value given, Error *err)
{
    Value value;
    if (policy_parse_value(reading->policy, reading->id, given.text, given.second, reading->base,
                           &value, err) < 0)
        return -1;
    if (given.is_optional && !settle_optional(reading->id, &value))
        return 0;
    if (reading->id == OPT_TMPFS) {
        value.number = given.number;
        value.mode = given.mode;
    }
    return policy_store(reading->policy, reading->id, value, err);
}

static int read_secret_source(const Reading *reading, SourceKind kind, const json_t *json,
                              Value *secret, Error *err)
{
    Value path;
    if (secret->second)
        return fail(err, "policy", "give only one of \"variable\", \"file\" and \"command\"");
    secret->mode = (int)kind;
    if (read_text(&reading->policy->arena, json, VALUE_TEXT, &secret->second, err) < 0)
        return -1;
    if (!*secret->second)
        return fail(err, "policy", "the value is empty");
    if (kind != SOURCE_FILE)
        return 0;
    if (policy_parse_value(reading->policy, OPT_READ, secret->second, NULL, reading->base, &path,
                           err) < 0)
        return -1;
    secret->second = path.text;
    return 0;
}

static int read_secret_field(const Reading *reading, const char *key, const json_t *json,
                             Value *secret, Error *err)
{
    const char *time = "";
    if (same(key, "name") || same(key, "host"))
        return json_is_text(json) ? 0 : wrong_type(json, "a string", err);
    if (same(key, "optional"))
        return read_optional(json, secret, err);
    if (same(key, "field"))
        return read_text(&reading->policy->arena, json, VALUE_TEXT, &secret->field, err);
    if (same(key, "expires"))
        return read_text(&reading->policy->arena, json, VALUE_TIME, &time, err) < 0
                   ? -1
                   : time_parse(time, &secret->number, err);
    for (SourceKind kind = 0; kind < SOURCE_KINDS; kind++)
        if (same(key, source_keys[kind]))
            return read_secret_source(reading, kind, json, secret, err);
    return fail(err, "policy",
                "unknown key; this entry takes \"name\", \"host\", \"expires\", \"field\", "
                "\"optional\", and one of "
                "\"variable\", \"file\" and \"command\"");
}

/* A source that is there and damaged counts, so that its fault is reported at the start. */
static bool has_source(const Value *secret)
{
    AUTO_BUF Buf value = {0};
    Error err = {0};
    if (secret->mode == SOURCE_VARIABLE)
        return *(getenv(secret->second) ?: "");
    if (secret->field)
        return login_read(secret->second, secret->field, &value, &err) == 0 || err.errnum != ENOENT;
    return secret->mode == SOURCE_COMMAND || !is_absent(secret->second);
}

/* An entry whose source is missing is left out, and so allows no host either. */
static int store_optional_secret(Policy *policy, const char *name, Value secret, Error *err)
{
    if (!secret.second) {
        secret.mode = SOURCE_VARIABLE;
        secret.second = name;
    }
    if (has_source(&secret))
        return policy_store(policy, OPT_SECRET, secret, err);
    policy->lacks_secret = true;
    return 0;
}

static int add_secret(const Reading *reading, const json_t *object, Error *err)
{
    Value secret = {.mode = -1};
    const char *key;
    json_t *field;
    json_object_foreach ((json_t *)object, key, field)
        if (read_secret_field(reading, key, field, &secret, err) < 0)
            return with_context(err, "\"%.60s\"", key);
    const char *name = json_get_text(object, "name");
    const char *host = json_get_text(object, "host");
    if (!name || !host)
        return fail(err, "policy", "\"%s\" is missing", name ? "host" : "name");
    if (secret.number && secret.mode != SOURCE_FILE && secret.mode != SOURCE_COMMAND)
        return fail(err, "policy", "only a \"file\" or a \"command\" can expire");
    if (secret.field && secret.mode != SOURCE_FILE)
        return fail(err, "policy", "only a \"file\" has a \"field\"");
    SecretRule checked;
    secret.text = arena_printf(&reading->policy->arena, "%s@%s", name, host);
    if (secret_rule_parse(&reading->policy->arena, secret.text, &checked, err) < 0)
        return -1;
    return secret.is_optional ? store_optional_secret(reading->policy, name, secret, err)
                              : policy_store(reading->policy, OPT_SECRET, secret, err);
}

static int add_file_entry(const Reading *reading, const json_t *object, Error *err)
{
    const char *path;
    const char *secret = NULL;
    json_t *lines;
    if (json_unpack((json_t *)object, "{ss so s?s!}", "path", &path, "lines", &lines, "if_secret",
                    &secret) < 0 ||
        !json_is_array(lines) || strchr(path, '='))
        return fail(err, "policy",
                    "this entry takes a \"path\" without =, a list of \"lines\", "
                    "and perhaps \"if_secret\"");
    AUTO_BUF Buf text = {0};
    buf_printf(&text, "%s=", path);
    for (size_t at = 0; at < json_array_size(lines); at++) {
        if (!json_is_text(json_array_get(lines, at)))
            return wrong_type(json_array_get(lines, at), "a line as a string", err);
        buf_printf(&text, "%s\n", json_string_value(json_array_get(lines, at)));
    }
    if (text.failed)
        return fail_memory(err);
    return secret && !policy_has_secret(reading->policy, secret)
               ? 0
               : add_given(reading, (Value){.text = buf_text(&text)}, err);
}

static int add_entry(const Reading *reading, const json_t *json, Error *err)
{
    if (reading->id == OPT_SECRET && json_is_object(json) && !json_is_exact(json))
        return add_secret(reading, json, err);
    if (reading->id == OPT_ADD_FILE && json_is_object(json) && !json_is_exact(json))
        return add_file_entry(reading, json, err);
    Value given = {.mode = -1};
    return read_entry(reading, json, &given, err) < 0 ? -1 : add_given(reading, given, err);
}

/* "env" may also map names to values, which is how Python's callers think of it. */
static int add_variables(const Reading *reading, const json_t *object, Error *err)
{
    Arena *arena = &reading->policy->arena;
    const char *name;
    json_t *json;
    json_object_foreach ((json_t *)object, name, json) {
        const char *text;
        if (strchr(name, '='))
            return fail(err, "policy", "a variable's name cannot hold \"=\"");
        if (read_text(arena, json, VALUE_VARIABLE, &text, err) < 0 ||
            add_given(reading, (Value){.text = arena_printf(arena, "%s=%s", name, text)}, err) < 0)
            return with_context(err, "\"%.60s\"", name);
    }
    return 0;
}

int entries_add(const Reading *reading, const json_t *json, Error *err)
{
    if (json_is_null(json))
        return 0;
    if (!(options[reading->id].traits & OPTION_LIST))
        return add_entry(reading, json, err);
    if (reading->id == OPT_ENV && json_is_object(json))
        return add_variables(reading, json, err);
    if (!json_is_array(json)) {
        wrong_type(json, "a list", err);
        return with_fix(err, "put the value in square brackets");
    }
    for (size_t at = 0; at < json_array_size(json); at++)
        if (add_entry(reading, json_array_get(json, at), err) < 0)
            return with_context(err, "entry %zu", at + 1);
    return 0;
}
