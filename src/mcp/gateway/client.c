#include "mcp/gateway/client.h"

#include "base/redact.h"
#include "mcp/gateway/config.h"

/* {"servers": {NAME: server}, "files": {NAME: the file that it came from}} */
#define SECTION "gateway"

/* Sorted, since a list of tools that keeps its order keeps a model's prompt cached. */
json_t *gateway_read_stored(const Store *store, Error *err)
{
    AUTO_JSON json_t *section = section_read(store, SECTION, err);
    if (!section)
        return NULL;
    json_t *servers = json_object_get(section, "servers");
    AUTO_VEC Strings names = {0};
    for (void *at = json_object_iter(servers); at; at = json_object_iter_next(servers, at))
        vec_push(&names, json_object_iter_key(at));
    strings_sort(&names);
    json_t *sorted = names.failed ? NULL : json_object();
    vec_each (name, &names)
        json_object_set(sorted, *name, json_object_get(servers, *name));
    if (!sorted)
        fail_memory(err);
    return sorted;
}

int gateway_fail_unknown(const char *name, Error *err)
{
    fail(err, "no_server", "the workspace has no MCP server \"%.80s\"", name);
    return with_fix(err, "`hutch gateway ls` lists them");
}

/* Changing the list */

typedef struct {
    json_t *added; /* or NULL */
    bool replace;
    json_t *file; /* where they come from, if it is followed */
    const char *removed;
} Change;

static json_t *member(json_t *section, const char *key)
{
    if (!json_is_object(json_object_get(section, key)))
        json_object_set_new(section, key, json_object());
    return json_object_get(section, key);
}

static void drop_lost(json_t *servers, json_t *files, const Change *change)
{
    const char *name;
    json_t *file;
    void *next;
    json_object_foreach_safe(files, next, name, file)
    {
        if (json_equal(file, change->file) && !json_object_get(change->added, name)) {
            json_object_del(servers, name);
            json_object_del(files, name);
        }
    }
}

static int apply_change(json_t *section, void *context, Error *err)
{
    const Change *change = context;
    json_t *servers = member(section, "servers");
    json_t *files = member(section, "files");
    if (change->removed) {
        json_object_del(files, change->removed);
        return json_object_del(servers, change->removed) < 0
                   ? gateway_fail_unknown(change->removed, err)
                   : 0;
    }
    drop_lost(servers, files, change);
    const char *name;
    json_t *server;
    json_object_foreach (change->added, name, server) {
        const json_t *old = json_object_get(servers, name);
        if (old && !change->replace && !json_equal(old, server)) {
            fail(err, "exists", "the workspace has another MCP server named \"%s\"", name);
            return with_fix(err, "remove that one first, or add with --replace");
        }
        json_object_del(files, name);
        if (json_object_set(servers, name, server) < 0 ||
            (change->file && json_object_set(files, name, change->file) < 0))
            return fail_memory(err);
    }
    return config_check_together(servers, err);
}

static int change_list(Sandbox *workspace, Change *change, Error *err)
{
    AUTO_STORE Store *store = workspace_store(workspace, err);
    if (!store || section_edit(store, SECTION, apply_change, change, err) < 0)
        return -1;
    AUTO_JSON json_t *done =
        workspace_ask(workspace, &(Question){REQUEST_GATEWAY_RELOAD, .if_running = true}, err);
    return done || same(err->code, "stopped") ? 0 : -1;
}

int gateway_add(Sandbox *workspace, const json_t *servers, bool replace, Error *err)
{
    return change_list(workspace, &(Change){.added = (json_t *)servers, .replace = replace}, err);
}

int gateway_follow_file(Sandbox *workspace, const json_t *servers, const char *path, Error *err)
{
    AUTO_JSON json_t *file = json_exact(path);
    Change change = {.added = (json_t *)servers, .replace = true, .file = file};
    return change_list(workspace, &change, err);
}

int gateway_remove(Sandbox *workspace, const char *name, Error *err)
{
    return change_list(workspace, &(Change){.removed = name}, err);
}

/* Reading it. Listings get pasted into reports, so they hold no credential that we can tell. */

static json_t *redacted_args(const json_t *args)
{
    json_t *shown = json_array();
    const char *previous = "";
    for (size_t index = 0; index < json_array_size(args); index++) {
        const char *word = json_string_value(json_array_get(args, index)) ?: "";
        bool is_secret = previous[0] == '-' && !strchr(previous, '=') && word[0] != '-' &&
                         name_is_secret(previous + strspn(previous, "-"));
        AUTO_FREE char *copy = strdup(is_secret ? "***" : word);
        if (copy)
            redact(copy);
        json_array_append_new(shown, json_text(copy));
        previous = word;
    }
    return shown;
}

static json_t *describe(const char *name, const json_t *server, json_t *live)
{
    json_t *variables = json_array();
    const char *variable;
    json_t *value;
    json_object_foreach (json_object_get(server, "env"), variable, value)
        json_array_append_new(variables, json_string(variable));
    Prefix prefix = config_prefix(name);
    json_t *entry =
        json_pack("{ss ss sO? so so sO? ss sn sn ss}", "name", name, "prefix", prefix.text,
                  "command", json_object_get(server, "command"), "args",
                  redacted_args(json_object_get(server, "args")), "env", variables, "cwd",
                  json_object_get(server, "cwd"), "state", "stopped", "tools", "error", "log", "");
    json_object_update(entry, live);
    return entry;
}

json_t *gateway_list(Sandbox *workspace, bool start, Error *err)
{
    AUTO_STORE Store *store = workspace_store(workspace, err);
    AUTO_JSON json_t *servers = store ? gateway_read_stored(store, err) : NULL;
    if (!servers)
        return NULL;
    AUTO_JSON json_t *arguments = json_pack("{sb}", "start", start);
    Question question = {REQUEST_GATEWAY_DESCRIBE, arguments, .if_running = !start};
    AUTO_JSON json_t *live = workspace_ask(workspace, &question, err);
    if (!live && (start || !same(err->code, "stopped")))
        return NULL;
    json_t *list = json_array();
    const char *name;
    json_t *server;
    json_object_foreach (servers, name, server)
        json_array_append_new(list, describe(name, server, json_object_get(live, name)));
    return list;
}

int gateway_watch(Sandbox *workspace, Error *err)
{
    int events = -1;
    Question question = {REQUEST_GATEWAY_WATCH, .if_running = true};
    AUTO_JSON json_t *answer = workspace_ask_for_fds(workspace, &question, &events, 1, err);
    if (!answer)
        return -1;
    return events < 0 ? fail(err, "protocol", "the keeper sent no socket") : events;
}
