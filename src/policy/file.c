#include "policy/file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "base/io.h"
#include "base/path.h"
#include "base/text.h"
#include "policy/network/secret.h"
#include "policy/quantity.h"

/* One option's values on their way into a policy. */
typedef struct {
    Policy *policy;
    OptionId id;
    const char *base;
} Reading;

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

static int wrong_type(const json_t *found, const char *wanted, Error *err)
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

static int read_field(const Reading *reading, const char *key, const json_t *json, Value *given,
                      Error *err)
{
    Arena *arena = &reading->policy->arena;
    bool pair = options[reading->id].type == VALUE_PATH_PAIR;
    const char *size = "";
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
    return fail(err, "policy", "unknown key; this entry takes %s",
                pair                         ? "\"source\" and \"target\""
                : reading->id == OPT_TMPFS   ? "\"path\", \"size\" and \"mode\""
                : reading->id == OPT_OVERLAY ? "\"path\" and \"upper\""
                                             : "\"path\" alone");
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

static int add_given(const Reading *reading, Value given, Error *err)
{
    Value value;
    if (policy_parse_value(reading->policy, reading->id, given.text, given.second, reading->base,
                           &value, err) < 0)
        return -1;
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
    if (same(key, "expires"))
        return read_text(&reading->policy->arena, json, VALUE_TIME, &time, err) < 0
                   ? -1
                   : time_parse(time, &secret->number, err);
    for (SourceKind kind = 0; kind < SOURCE_KINDS; kind++)
        if (same(key, source_keys[kind]))
            return read_secret_source(reading, kind, json, secret, err);
    return fail(err, "policy",
                "unknown key; this entry takes \"name\", \"host\", \"expires\", and one of "
                "\"variable\", \"file\" and \"command\"");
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
    SecretRule checked;
    secret.text = arena_printf(&reading->policy->arena, "%s@%s", name, host);
    if (secret_rule_parse(&reading->policy->arena, secret.text, &checked, err) < 0)
        return -1;
    return policy_store(reading->policy, OPT_SECRET, secret, err);
}

static int add_entry(const Reading *reading, const json_t *json, Error *err)
{
    if (reading->id == OPT_SECRET && json_is_object(json) && !json_is_exact(json))
        return add_secret(reading, json, err);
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

static int add_option(const Reading *reading, const json_t *json, Error *err)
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

/* On failure `culprit` is the key at fault, if there is one. */
static int add_object(Policy *policy, const json_t *object, const char *base, const char **culprit,
                      Error *err)
{
    if (!json_is_object(object))
        return wrong_type(object, "an object like {\"read\": [\"data\"]}", err);
    CLEANUP(policy_release) Policy *added = policy_new();
    if (!added)
        return fail_memory(err);
    bool seen[OPT_COUNT] = {0};
    json_t *json;
    json_object_foreach ((json_t *)object, *culprit, json) {
        if (same(*culprit, "$schema"))
            continue;
        int id = option_find(*culprit, false, err);
        if (id < 0)
            return -1;
        if (seen[id])
            return fail(err, "policy", "\"%s\" is given twice", options[id].name);
        seen[id] = true;
        if (add_option(&(Reading){added, id, base}, json, err) < 0)
            return with_context(err, "\"%s\"", *culprit);
    }
    return policy_merge(policy, added, err);
}

int policy_add_json(Policy *policy, const json_t *object, const char *base, Error *err)
{
    const char *culprit = NULL;
    return add_object(policy, object, base, &culprit, err);
}

int policy_add_document(Policy *policy, const char *data, size_t size, const char *name,
                        const char *base, Error *err)
{
    if (size > POLICY_MAX_FILE)
        return fail(err, "policy", "%s: a policy may have at most 8 MiB", name);
    AUTO_JSON json_t *object = json_parse(data, size, name, "policy", err);
    if (!object)
        return -1;
    const char *culprit = NULL;
    if (add_object(policy, object, base, &culprit, err) == 0)
        return 0;

    int line = 1;
    int column = 1;
    AUTO_BUF Buf text = {0};
    if (culprit && text_add_decoded(&text, data, size))
        json_locate_key(buf_text(&text), culprit, &line, &column);
    return with_context(err, "%s:%d:%d", name, line, column);
}

static int add_file(Policy *policy, const char *path, Error *err)
{
    /* Opening must not wait for a FIFO's writer, but reading does, for `--policy <(...)`. */
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
    AUTO_BUF Buf content = {0};
    struct stat info;
    if (fd < 0 || fstat(fd, &info) < 0 || fcntl(fd, F_SETFL, 0) < 0 ||
        read_all(fd, &content, POLICY_MAX_FILE) < 0)
        return errno == EFBIG ? fail(err, "policy", "%s: a policy may have at most 8 MiB", path)
                              : fail_errno(err, "read the policy file %s", path);

    /* A pipe has no folder for relative paths to start at, and nobody can change it later. */
    bool stored = S_ISREG(info.st_mode) && !same(path, "/dev/stdin") &&
                  !starts_with(path, "/dev/fd/") && !starts_with(path, "/proc/");
    Value file = {0};
    if (stored && policy_parse_value(policy, OPT_READ, path, NULL, NULL, &file, err) < 0)
        return -1;
    const char *base = stored ? path_parent(&policy->arena, file.text) : NULL;
    if (policy_add_document(policy, buf_text(&content), content.size, path, base, err) < 0)
        return -1;
    return stored && !vec_push(&policy->files, file.text) ? fail_memory(err) : 0;
}

int policy_add_file(Policy *policy, const char *path, Error *err)
{
    if (add_file(policy, path, err) == 0)
        return 0;
    error_set_code(err, "policy_file");
    return -1;
}
