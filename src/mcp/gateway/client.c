#include "mcp/gateway/client.h"

#include "base/path.h"
#include "base/redact.h"
#include "mcp/gateway/config.h"
#include "mcp/gateway/keys.h"
#include "workspace/keyring.h"

/* {"servers": {NAME: server}, "files": {NAME: the file that it came from}, "withheld": [NAME]} */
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
    return check_memory(sorted, err);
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
    json_t *keyring; /* or NULL */
} Change;

static void drop_lost(json_t *servers, json_t *files, const Change *change)
{
    const char *name;
    json_t *file;
    void *next;
    json_object_foreach_safe (files, next, name, file) {
        if (json_equal(file, change->file) && !json_object_get(change->added, name)) {
            json_object_del(servers, name);
            json_object_del(files, name);
        }
    }
}

static int change_servers(json_t *section, const Change *change, Error *err)
{
    json_t *servers = json_ensure_object(section, "servers");
    json_t *files = json_ensure_object(section, "files");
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

static int apply_change(json_t *section, void *change, Error *err)
{
    if (change_servers(section, change, err) < 0)
        return -1;
    AUTO_JSON json_t *withheld = json_array();
    const char *name;
    json_t *server;
    json_object_foreach (json_object_get(section, "servers"), name, server)
        json_array_extend(withheld, json_object_get(server, "variables"));
    json_object_del(section, "withheld");
    bool failed =
        json_array_size(withheld) > 0 && json_object_set(section, "withheld", withheld) < 0;
    return failed ? fail_memory(err) : 0;
}

static int change_list(Sandbox *workspace, Change *change, Error *err)
{
    AUTO_STORE Store *store = workspace_store(workspace, err);
    if (!store || section_edit(store, SECTION, apply_change, change, err) < 0 ||
        keyring_add(workspace, change->keyring, err) < 0)
        return -1;
    AUTO_JSON json_t *done =
        workspace_ask(workspace, &(Question){REQUEST_GATEWAY_RELOAD, .if_running = true}, err);
    return done || same(err->code, "stopped") ? 0 : -1;
}

/* Its author, or another sandbox, may have written it. The home's own repository is no project. */
static bool is_in_project(const char *real)
{
    AUTO_ARENA Arena arena = {0};
    AUTO_FREE char *folder = strdup(real);
    AUTO_FREE char *home = realpath(getenv("HOME") ?: "/", NULL);
    for (char *slash; folder && (slash = strrchr(folder, '/')) != folder;) {
        *slash = '\0';
        if (home && same(folder, home))
            break;
        if (access(path_join(&arena, folder, ".git"), F_OK) == 0)
            return true;
    }
    return !folder || arena.failed;
}

/* A pipe, as from <(...), has no real path, and nothing is known of who wrote its content. */
static bool is_out_of_reach(const Sandbox *workspace, const char *real)
{
    Error ignored;
    AUTO_STORE Store *store = real ? workspace_store(workspace, &ignored) : NULL;
    AUTO_JSON json_t *record = store ? record_read(store, &ignored) : NULL;
    const json_t *sources = json_object_get(record, "sources");
    for (size_t index = 0; index < json_array_size(sources); index++) {
        const json_t *source = json_array_get(sources, index);
        AUTO_BUF Buf folder = {0};
        if (json_get_flag(source, "writable") &&
            (!json_add_exact(&folder, json_object_get(source, "real")) ||
             path_within(real, buf_text(&folder))))
            return false;
    }
    return record && !path_within(real, store->state) && !is_in_project(real);
}

int gateway_add(Sandbox *workspace, const json_t *servers, const Addition *addition, Error *err)
{
    AUTO_FREE char *real = addition->file ? realpath(addition->file, NULL) : NULL;
    bool is_owners = addition->is_typed || is_out_of_reach(workspace, real);
    AUTO_JSON json_t *added = json_deep_copy(servers);
    AUTO_JSON json_t *keyring = json_object();
    if (!added || !keyring)
        return fail_memory(err);
    int in_memory = 0;
    const char *name;
    json_t *server;
    json_object_foreach (added, name, server) {
        if (keys_take_out(server, name, keyring, err) < 0 ||
            (is_owners && keys_grant(server, real, keyring, err) < 0))
            return -1;
        in_memory += json_object_get(server, "keys") && !json_object_get(server, "file");
    }
    AUTO_JSON json_t *file = addition->follows_file ? json_exact(real ?: addition->file) : NULL;
    Change change = {added, addition->replace, file, .keyring = keyring};
    return change_list(workspace, &change, err) < 0 ? -1 : in_memory;
}

int gateway_follow_file(Sandbox *workspace, const json_t *servers, const char *path, Error *err)
{
    Addition addition = {path, .replace = true, .follows_file = true};
    return gateway_add(workspace, servers, &addition, err) < 0 ? -1 : 0;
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
        const char *word = json_text_at(args, index) ?: "";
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

static json_t *names_in(const json_t *object)
{
    json_t *names = json_array();
    const char *name;
    json_t *value;
    json_object_foreach ((json_t *)object, name, value)
        json_array_append_new(names, json_string(name));
    return names;
}

static json_t *describe_remote(const json_t *server)
{
    AUTO_FREE char *url = strdup(json_get_text(server, "url") ?: "");
    if (url && !strstr(url, "${"))
        redact(url);
    return json_pack("{so so so}", "url", json_text(url), "headers",
                     names_in(json_object_get(server, "headers")), "keys",
                     json_copy(json_object_get(server, "keys")) ?: json_array());
}

static json_t *describe(const char *name, const json_t *server, json_t *live)
{
    json_t *variables = names_in(json_object_get(server, "env"));
    Prefix prefix = config_prefix(name);
    json_t *entry =
        json_pack("{ss ss sO? so so sO? ss sn sn ss}", "name", name, "prefix", prefix.text,
                  "command", json_object_get(server, "command"), "args",
                  redacted_args(json_object_get(server, "args")), "env", variables, "cwd",
                  json_object_get(server, "cwd"), "state", "stopped", "tools", "error", "log", "");
    if (config_is_remote(server))
        json_object_update_new(entry, describe_remote(server));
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
