#include "mcp/gateway/keys.h"

#include <ctype.h>
#include <fcntl.h>
#include <stdio.h>

#include "base/io.h"
#include "base/redact.h"
#include "mcp/gateway/config.h"
#include "mcp/gateway/expand.h"
#include "workspace/keyring.h"

#define LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"

enum {
    RANDOM_LENGTH = 16
};

typedef struct {
    char text[32];
} KeyName;

static KeyName key_name(size_t index)
{
    KeyName name;
    snprintf(name.text, sizeof name.text, "HUTCH_KEY_%zu", index + 1);
    return name;
}

/* With the URL in it, a key cannot reach another server that is later given the same name. */
static char *keyring_name(const json_t *server, const char *name)
{
    AUTO_BUF Buf text = {0};
    buf_printf(&text, "%s %s", json_get_text(server, "url") ?: "", name);
    return buf_take(&text);
}

/* A long word with both letters and digits, such as hexadecimal or a UUID. */
static bool looks_random(const char *value)
{
    for (const char *word = value; *(word += strspn(word, " ")); word += strcspn(word, " ")) {
        size_t length = strcspn(word, " ");
        size_t digits = 0;
        size_t letters = 0;
        for (size_t at = 0; at < length; at++) {
            digits += isdigit((unsigned char)word[at]) != 0;
            letters += isalpha((unsigned char)word[at]) != 0;
        }
        if (digits > 0 && letters > 0 && digits + letters >= RANDOM_LENGTH)
            return true;
    }
    return false;
}

bool looks_like_key(const char *name, const char *value)
{
    return value[0] && (name_is_secret(name) || value_is_secret(value) || looks_random(value));
}

/* Written keys */

typedef struct {
    json_t *places;
    json_t *values;
} Taken;

/* Adds the value to `out`, or a reference in its place. */
static void take_if_key(Taken *taken, const char *place, const char *name, const char *value,
                        Buf *out)
{
    if (strstr(value, "${") || !looks_like_key(name, value)) {
        buf_puts(out, value);
        return;
    }
    /* "Bearer " is no part of the key, which a server may echo alone. */
    size_t scheme = strspn(value, LETTERS);
    scheme = strcasestr(name, "authorization") && value[scheme] == ' ' ? scheme + 1 : 0;
    buf_printf(out, "%.*s${%s}", (int)scheme, value, key_name(json_array_size(taken->places)).text);
    out->failed |= json_array_append_new(taken->places, json_string(place)) < 0 ||
                   json_array_append_new(taken->values, json_string(value + scheme)) < 0;
}

static int replace_text(json_t *string, const Buf *text)
{
    return text->failed ? -1 : json_string_set(string, buf_text(text));
}

static int take_from_url(Taken *taken, json_t *url)
{
    AUTO_FREE char *copy = strdup(json_string_value(url));
    AUTO_BUF Buf out = {.failed = !copy};
    char *rest = copy;
    buf_puts(&out, strsep(&rest, "?") ?: "");
    char separator = '?';
    for (char *value; (value = strsep(&rest, "&")); separator = '&') {
        const char *name = strsep(&value, "=");
        buf_printf(&out, "%c%s%s", separator, name, value ? "=" : "");
        take_if_key(taken, "url", name, value ?: "", &out);
    }
    return replace_text(url, &out);
}

int keys_take_out(json_t *server, const char *name, json_t *keyring, Error *err)
{
    if (!config_is_remote(server))
        return 0;
    AUTO_JSON json_t *places = json_array();
    AUTO_JSON json_t *values = json_array();
    Taken taken = {places, values};
    int failed = take_from_url(&taken, json_object_get(server, "url"));
    const char *header;
    json_t *value;
    json_object_foreach (json_object_get(server, "headers"), header, value) {
        AUTO_BUF Buf out = {0};
        take_if_key(&taken, header, header, json_string_value(value), &out);
        failed |= replace_text(value, &out);
    }
    AUTO_FREE char *entry = keyring_name(server, name);
    if (json_array_size(places) > 0)
        failed |= json_object_set(server, "keys", places) | json_object_set(keyring, entry, values);
    return failed ? fail_memory(err) : 0;
}

int keys_grant(json_t *server, const char *file, json_t *keyring, Error *err)
{
    AUTO_JSON json_t *variables = config_is_remote(server) ? config_list_variables(server) : NULL;
    for (size_t index = 0; index < json_array_size(json_object_get(server, "keys")); index++)
        json_object_del(variables, key_name(index).text);
    AUTO_JSON json_t *names = json_array();
    int failed = 0;
    const char *name;
    json_t *place;
    json_object_foreach (variables, name, place) {
        failed |= json_array_append_new(names, json_string(name));
        json_object_set_new(keyring, name, json_string(getenv(name)));
    }
    if (json_array_size(names) > 0)
        failed |= json_object_set(server, "variables", names);
    if (file && json_object_get(server, "keys"))
        failed |= json_object_set_new(server, "file", json_exact(file));
    return failed ? fail_memory(err) : 0;
}

/* The keeper's side */

/* NULL unless the file still has that server, with the same URL and headers but for the keys. */
static json_t *read_again(const json_t *server, const char *name, const char *entry)
{
    Error ignored;
    AUTO_BUF Buf path = {0};
    AUTO_BUF Buf content = {0};
    if (!json_add_exact(&path, json_object_get(server, "file")) ||
        read_file_at(AT_FDCWD, buf_text(&path), &content, CONFIG_MAX_SIZE) < 0)
        return NULL;
    AUTO_JSON json_t *servers = config_parse(buf_text(&content), content.size, "", &ignored);
    AUTO_JSON json_t *keyring = json_object();
    json_t *fresh = json_object_get(servers, name);
    if (keys_take_out(fresh, name, keyring, &ignored) < 0 ||
        json_differ_at(fresh, server, "headers"))
        return NULL;
    return json_incref(json_object_get(keyring, entry));
}

json_t *keys_find(const json_t *server, const char *name)
{
    json_t *values = json_object();
    const json_t *variables = json_object_get(server, "variables");
    for (size_t index = 0; index < json_array_size(variables); index++) {
        const char *variable = json_text_at(variables, index) ?: "";
        json_object_set_new(values, variable, keyring_find(variable));
    }
    AUTO_FREE char *entry = json_object_get(server, "keys") ? keyring_name(server, name) : NULL;
    AUTO_JSON json_t *written =
        entry ? keyring_find(entry) ?: read_again(server, name, entry) : NULL;
    for (size_t index = 0; index < json_array_size(written); index++)
        json_object_set(values, key_name(index).text, json_array_get(written, index));
    return values;
}

int keys_check_found(const json_t *server, const json_t *values, Error *err)
{
    const json_t *places = json_object_get(server, "keys");
    for (size_t index = 0; index < json_array_size(places); index++) {
        if (json_object_get(values, key_name(index).text))
            continue;
        fail(err, "mcp_config", "its key in \"%.80s\" is gone: keys are not stored, and %s",
             json_text_at(places, index) ?: "",
             json_object_get(server, "file") ? "its file no longer has this server as it was"
                                             : "the workspace has stopped since it was given");
        return with_fix(err, "add the server again; written as ${NAME}, a key is taken from the "
                             "environment at each start");
    }
    return 0;
}
