#include "mcp/gateway/config.h"

#include <stdio.h>
#include <strings.h>

#include "base/text.h"
#include "mcp/gateway/address.h"
#include "mcp/gateway/expand.h"

#define CODE "mcp_config"
#define EXAMPLE "{\"mcpServers\": {\"NAME\": {\"command\": \"PROGRAM\", \"args\": []}}}"
#define LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
#define DIGITS "0123456789"
#define HEADERS_EXAMPLE "{\"Authorization\": \"Bearer ${TOKEN}\"}"
#define SPACES " \t\r\n"
#define MAX_SECONDS 86400.0

/* Each check returns the value to store, or NULL. */

/* People leave the quotes off a port or a flag, which can only mean one text. */
static json_t *check_word(json_t *value, Error *err)
{
    if (json_is_string(value))
        return config_check_references(json_string_value(value), err) < 0 ? NULL
                                                                          : json_incref(value);
    if (json_is_integer(value))
        return json_sprintf("%" JSON_INTEGER_FORMAT, json_integer_value(value));
    if (json_is_boolean(value))
        return json_string(json_is_true(value) ? "true" : "false");
    fail(err, CODE, "must be a string, in quotes");
    return NULL;
}

static json_t *check_text(json_t *value, Error *err)
{
    if (json_string_length(value) > 0)
        return check_word(value, err);
    fail(err, CODE, "must be a string that is not empty");
    return NULL;
}

static json_t *check_args(json_t *value, Error *err)
{
    if (!json_is_array(value)) {
        fail(err, CODE, "must be a list, with one string for each argument");
        return NULL;
    }
    AUTO_JSON json_t *words = json_array();
    for (size_t index = 0; index < json_array_size(value); index++) {
        if (json_array_append_new(words, check_word(json_array_get(value, index), err)) < 0) {
            with_context(err, "item %zu", index + 1);
            return NULL;
        }
    }
    return TAKE(words);
}

static json_t *check_tools(json_t *value, Error *err)
{
    bool is_list = json_is_array(value) && json_array_size(value) <= CONFIG_MAX_TOOLS;
    for (size_t index = 0; is_list && index < json_array_size(value); index++)
        is_list = json_is_string(json_array_get(value, index));
    if (is_list)
        return json_incref(value);
    fail(err, CODE, "must be a list of at most %d tools' names, like [\"read_file\"]",
         CONFIG_MAX_TOOLS);
    return NULL;
}

static json_t *check_env(json_t *value, Error *err)
{
    if (!json_is_object(value)) {
        fail(err, CODE, "must be an object, like {\"NAME\": \"value\"}");
        return NULL;
    }
    AUTO_JSON json_t *variables = json_object();
    const char *name;
    json_t *text;
    json_object_foreach (value, name, text) {
        if (!name[0] || strpbrk(name, "=* \t\r\n")) {
            fail(err, CODE, "\"%.60s\" is not the name of a variable", name);
            return NULL;
        }
        if (json_object_set_new(variables, name, check_word(text, err)) < 0) {
            with_context(err, "%s", name);
            return NULL;
        }
    }
    return TAKE(variables);
}

/* Space around a URL or a key comes from pasting it, and HTTP gives it no meaning. */
static json_t *trimmed(json_t *value)
{
    const char *start = json_string_value(value);
    start += strspn(start, SPACES);
    size_t length = strlen(start);
    while (length > 0 && strchr(SPACES, start[length - 1]))
        length--;
    return json_stringn(start, length);
}

static json_t *check_url(json_t *value, Error *err)
{
    AUTO_JSON json_t *given = check_text(value, err);
    AUTO_JSON json_t *url = given ? trimmed(given) : NULL;
    const char *text = json_string_value(url);
    return url && (strstr(text, "${") || url_parse(text, &(UrlOrigin){0}, err) == 0) ? TAKE(url)
                                                                                     : NULL;
}

static int add_header(json_t *headers, const char *name, json_t *value, Error *err)
{
    /* What is no name may be a whole header, with its key. */
    if (!header_is_name(name))
        return fail(err, CODE,
                    "a header's name has letters, digits and \"-\", and no \":\" or space");
    if (strcasecmp(name, "Host") == 0)
        return fail(err, CODE, "\"Host\" is always that of the URL");
    for (void *at = json_object_iter(headers); at; at = json_object_iter_next(headers, at))
        if (strcasecmp(json_object_iter_key(at), name) == 0)
            return fail(err, CODE, "\"%.60s\" is given twice", name);
    if (header_is_ours(name) || json_is_null(value))
        return 0;
    AUTO_JSON json_t *given = check_word(value, err);
    AUTO_JSON json_t *text = given ? trimmed(given) : NULL;
    if (!text || header_check_value(json_string_value(text), err) < 0)
        return with_context(err, "%.60s", name);
    return json_object_set(headers, name, text) < 0 ? fail_memory(err) : 0;
}

static json_t *check_headers(json_t *value, Error *err)
{
    if (!json_is_object(value) || json_object_size(value) > CONFIG_MAX_HEADERS) {
        fail(err, CODE, "must be an object of at most %d headers, like " HEADERS_EXAMPLE,
             CONFIG_MAX_HEADERS);
        return NULL;
    }
    AUTO_JSON json_t *headers = json_object();
    const char *name;
    json_t *text;
    json_object_foreach (value, name, text)
        if (add_header(headers, name, text, err) < 0)
            return NULL;
    return TAKE(headers);
}

static json_t *check_seconds(json_t *value, Error *err)
{
    if (json_number_value(value) > 0 && json_number_value(value) <= MAX_SECONDS)
        return json_incref(value);
    fail(err, CODE, "must be a number of seconds, above 0 and at most %.0f", MAX_SECONDS);
    return NULL;
}

static json_t *check_flag(json_t *value, Error *err)
{
    if (json_is_boolean(value))
        return json_incref(value);
    fail(err, CODE, "must be true or false, without quotes");
    return NULL;
}

typedef enum {
    KIND_ANY,
    KIND_LOCAL,
    KIND_REMOTE,
} Kind;

static const struct Field {
    const char *key;
    json_t *(*check)(json_t *value, Error *err);
    Kind kind; /* any other passes over it */
} fields[] = {
    {"command", check_text, KIND_LOCAL},
    {"args", check_args, KIND_LOCAL},
    {"env", check_env, KIND_LOCAL},
    {"envFile", check_text, KIND_LOCAL},
    {"cwd", check_text, KIND_LOCAL},
    {"url", check_url, KIND_REMOTE},
    {"headers", check_headers, KIND_REMOTE},
    {"enabled_tools", check_tools},
    {"disabled_tools", check_tools},
    {"startup_timeout_sec", check_seconds},
    {"tool_timeout_sec", check_seconds},
    {"disabled", check_flag},
    {"enabled", check_flag},
};

/* Other clients' words for the same settings. To pass over one would run a tool that is barred. */
static const struct {
    const char *theirs;
    const char *key;
} synonyms[] = {
    {"env_file", "envFile"},
    {"serverUrl", "url"},
    {"httpUrl", "url"},
    {"http_headers", "headers"},
    {"enabledTools", "enabled_tools"},
    {"includeTools", "enabled_tools"},
    {"tools", "enabled_tools"},
    {"disabledTools", "disabled_tools"},
    {"excludeTools", "disabled_tools"},
};

typedef struct {
    char text[32];
} PlainKey;

/* In lower case and without spaces. */
static PlainKey plain_key(const char *key)
{
    PlainKey plain = {0};
    size_t length = 0;
    for (const char *at = key; *at && length < sizeof plain.text - 1; at++)
        if (*at != ' ')
            plain.text[length++] = (char)(*at >= 'A' && *at <= 'Z' ? *at - 'A' + 'a' : *at);
    return plain;
}

/* Whether a key is another but for case, space around it, or one slip of the fingers. */
static bool is_near(const char *given, const char *key)
{
    PlainKey a = plain_key(given);
    PlainKey b = plain_key(key);
    size_t length = strlen(a.text);
    bool scrambled = length == strlen(b.text) && strspn(a.text, b.text) == length &&
                     strspn(b.text, a.text) == length;
    return scrambled || text_distance(a.text, b.text) <= 1;
}

static const struct Field *find_field(const char *key)
{
    for (size_t index = 0; index < COUNT(synonyms); index++)
        if (same(key, synonyms[index].theirs))
            key = synonyms[index].key;
    for (const struct Field *field = fields; field < fields + COUNT(fields); field++)
        if (same(key, field->key))
            return field;
    return NULL;
}

static bool belongs_to(const struct Field *field, Kind kind)
{
    return field->kind == KIND_ANY || field->kind == kind;
}

/* Every client has keys of its own, so only one that looks like a slip is refused. */
static int check_unknown(const char *key, Kind kind, Error *err)
{
    const char *meant = NULL;
    for (size_t index = 0; index < COUNT(fields) + COUNT(synonyms) && !meant; index++) {
        const char *known =
            index < COUNT(fields) ? fields[index].key : synonyms[index - COUNT(fields)].theirs;
        meant = belongs_to(find_field(known), kind) && is_near(key, known) ? known : NULL;
    }
    if (!meant)
        return 0;
    fail(err, CODE, "unknown key \"%.60s\"", key);
    return with_fix(err, "did you mean \"%s\"?", meant);
}

static int add_field(json_t *server, Kind kind, const char *key, json_t *value, Error *err)
{
    const struct Field *field = find_field(key);
    if (!field)
        return check_unknown(key, kind, err);
    if (!belongs_to(field, kind))
        return 0;
    /* Some clients keep a table of other settings under that name. */
    if (json_is_null(value) || (same(key, "tools") && json_is_object(value)))
        return 0;
    AUTO_JSON json_t *checked = field->check(value, err);
    if (!checked)
        return with_context(err, "\"%s\"", key);
    const json_t *earlier = json_object_get(server, field->key);
    if (earlier && !json_equal(earlier, checked))
        return fail(err, CODE, "\"%s\" is given under two names, with different values",
                    field->key);
    return json_object_set(server, field->key, checked) < 0 ? fail_memory(err) : 0;
}

static const char *type_of(const json_t *given)
{
    return json_get_text(given, "type") ?: json_get_text(given, "transport");
}

/* Returns a Kind. */
static int check_kind(const json_t *given, Error *err)
{
    static const char *const local[] = {"stdio", "local"};
    static const char *const remote[] = {
        "http", "sse", "streamable-http", "streamable_http", "streamablehttp", "remote"};
    const char *type = type_of(given);
    bool has_command = json_object_get(given, "command");
    bool has_url = json_get_text(given, "url") || json_get_text(given, "serverUrl") ||
                   json_get_text(given, "httpUrl");
    if (!type && has_command && has_url) {
        fail(err, CODE, "it has both a \"command\" and a URL");
        return with_fix(err, "remove one, or choose with \"type\": \"stdio\" or \"http\"");
    }
    if (!type)
        return has_url ? KIND_REMOTE : KIND_LOCAL;
    if (is_one_of(plain_key(type).text, local, COUNT(local)))
        return KIND_LOCAL;
    if (is_one_of(plain_key(type).text, remote, COUNT(remote)))
        return KIND_REMOTE;
    fail(err, CODE, "its type is \"%.40s\", and the gateway takes stdio, http and sse", type);
    return with_fix(err, "give it to your MCP client directly, or set \"disabled\": true");
}

static json_t *defaults_for(Kind kind, const json_t *given)
{
    if (kind == KIND_LOCAL)
        return json_pack("{s[] s{}}", "args", "env");
    bool is_old = same(plain_key(type_of(given) ?: "").text, "sse");
    return json_pack("{s{} ss*}", "headers", "transport", is_old ? "sse" : NULL);
}

static bool is_disabled(const json_t *given)
{
    return json_get_flag(given, "disabled") || json_is_false(json_object_get(given, "enabled"));
}

static int add_server(json_t *servers, const char *name, json_t *given, Error *err)
{
    if (!json_is_object(given))
        return fail(err, CODE, "must be an object with a \"command\" or a \"url\"");
    if (is_disabled(given))
        return 0;
    if (strlen(name) > CONFIG_MAX_NAME || !strpbrk(name, LETTERS DIGITS))
        return fail(err, CODE, "a name has at most %d bytes, and an ASCII letter or a digit",
                    CONFIG_MAX_NAME);
    int kind = check_kind(given, err);
    if (kind < 0)
        return -1;
    AUTO_JSON json_t *server = json_object();
    const char *key;
    json_t *value;
    json_object_foreach (given, key, value)
        if (add_field(server, kind, key, value, err) < 0)
            return -1;
    const char *needed = kind == KIND_LOCAL ? "command" : "url";
    if (!json_object_get(server, needed))
        return fail(err, CODE, "it has no \"%s\"", needed);
    json_object_del(server, "disabled");
    json_object_del(server, "enabled");
    AUTO_JSON json_t *whole = defaults_for(kind, given);
    bool is_stored =
        json_object_update(whole, server) == 0 && json_object_set(servers, name, whole) == 0;
    return is_stored ? 0 : fail_memory(err);
}

json_t *config_check(const json_t *document, Error *err)
{
    /* The second is Visual Studio Code's word. */
    json_t *given = json_object_get(document, "mcpServers") ?: json_object_get(document, "servers");
    if (!json_is_object(given)) {
        fail(err, CODE, "there is no \"mcpServers\" object");
        with_fix(err, "write it like " EXAMPLE);
        return NULL;
    }
    AUTO_JSON json_t *servers = json_object();
    const char *name;
    json_t *server;
    json_object_foreach (given, name, server) {
        if (add_server(servers, name, server, err) < 0) {
            with_context(err, "server \"%.80s\"", name);
            return NULL;
        }
    }
    return config_check_together(servers, err) < 0 ? NULL : TAKE(servers);
}

json_t *config_parse(const char *data, size_t size, const char *source, Error *err)
{
    if (size > CONFIG_MAX_SIZE) {
        fail(err, CODE, "%s: it is larger than the limit of %d bytes", source, CONFIG_MAX_SIZE);
        return NULL;
    }
    AUTO_JSON json_t *document = json_parse(data, size, source, CODE, err);
    if (!document)
        return NULL;
    json_t *servers = config_check(document, err);
    if (!servers)
        with_context(err, "%s", source);
    return servers;
}

/* Model APIs allow few characters in a tool's name. PREFIX_END can stand only at the end. */
Prefix config_prefix(const char *name)
{
    Prefix prefix = {0};
    size_t length = 0;
    bool gap = false;
    for (size_t at = 0; name[at] && at < CONFIG_MAX_NAME; at++) {
        bool allowed = strchr(LETTERS DIGITS "-", name[at]);
        if (allowed && gap && length > 0)
            prefix.text[length++] = '_';
        if (allowed)
            prefix.text[length++] = name[at];
        gap = !allowed;
    }
    memcpy(prefix.text + length, PREFIX_END, sizeof PREFIX_END);
    return prefix;
}

int config_check_together(const json_t *servers, Error *err)
{
    if (json_object_size(servers) > CONFIG_MAX_SERVERS)
        return fail(err, CODE, "%zu servers are more than the limit of %d",
                    json_object_size(servers), CONFIG_MAX_SERVERS);
    AUTO_JSON json_t *owners = json_object();
    const char *name;
    json_t *server;
    json_object_foreach ((json_t *)servers, name, server) {
        Prefix prefix = config_prefix(name);
        const char *other = json_get_text(owners, prefix.text);
        if (other) {
            fail(err, CODE, "the servers \"%s\" and \"%s\" would both have the prefix %s", other,
                 name, prefix.text);
            return with_fix(err, "rename one of them");
        }
        json_object_set_new(owners, prefix.text, json_string(name));
    }
    return 0;
}
