#include "mcp/gateway/remote.h"

#include <pthread.h>
#include <sys/queue.h>

#include "mcp/gateway/address.h"
#include "mcp/gateway/expand.h"
#include "mcp/gateway/keys.h"
#include "net/net.h"
#include "os/holding.h"
#include "os/spawn.h"
#include "policy/network/network.h"
#include "policy/network/verdict.h"
#include "policy/variable.h"
#include "workspace/network.h"

struct Remote {
    LIST_ENTRY(Remote) link;
    const Store *store;
    Arena arena;
    UrlOrigin origin;
    bool has_own_loopback; /* as the workspace has, by its backend */
    Strings known;         /* NAME=VALUE, for each ${NAME} */
    Strings secrets;       /* the names in its headers that the relay fills in */
    Strings own_secrets;   /* those of them that are no secrets of the workspace's */
    Sandbox *sandbox;
    json_t *settings;
};

/* Held while one is opened too, or it could miss a change of the rules. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, Remote) remotes;

/* The policy */

static const OptionId shared_options[] = {OPT_NET, OPT_HOST_PORT, OPT_BACKEND, OPT_ISOLATION};

static int copy_options(Policy *policy, const Policy *from, const OptionId *ids, size_t count,
                        Error *err)
{
    for (const OptionId *id = ids; id < ids + count; id++) {
        policy_each (value, from, *id) {
            Value copy = *value;
            copy.text = arena_copy(&policy->arena, value->text);
            copy.second = value->second ? arena_copy(&policy->arena, value->second) : NULL;
            if (policy_store(policy, *id, copy, err) < 0)
                return -1;
        }
    }
    return 0;
}

/* As the rules see it: "localhost" is the host's 127.0.0.1. */
static Endpoint destination(const Remote *remote)
{
    const Endpoint *host = &remote->origin.host;
    return same(host->name, "localhost") ? endpoint_at(ADDRESS_LOCALHOST, host->port) : *host;
}

static bool is_host_port(const Policy *policy, const Endpoint *host)
{
    policy_each (value, policy, OPT_HOST_PORT)
        if (decimal_parse(value->text, strlen(value->text), PORT_MAX) == host->port)
            return !*host->name && address_is_localhost(host->address);
    return false;
}

static int check_allowed(const Remote *remote, const Policy *policy, Error *err)
{
    AUTO_RULES Rules rules = {0};
    Endpoint host = destination(remote);
    if (rules_add_policy(&rules, policy, err) < 0)
        return -1;
    Verdict verdict = rules_judge(&rules, &host);
    if (verdict.kind == VERDICT_ALLOWED || network_is_host(policy) || is_host_port(policy, &host))
        return 0;
    fail(err, "network", "the workspace may not reach %s: %s", endpoint_text(&host).text,
         verdict_reason(verdict, &host).text);
    VerdictText fix = verdict_fix(verdict, &host);
    if (verdict.kind == VERDICT_DENIED || store_is_unnamed(remote->store))
        return with_fix(err, "%s", fix.text);
    return with_fix(err, "hutch allow %s%s", remote->store->name, strchr(fix.text, ' '));
}

/* A --secret allows its host, so ours are added only once the workspace's rules have done that. */
static Policy *make_policy(const Remote *remote, Error *err)
{
    CLEANUP(policy_release) Policy *stored = record_read_policy(remote->store, err);
    if (!stored || workspace_add_hosts(remote->store, stored, err) < 0 ||
        check_allowed(remote, stored, err) < 0)
        return NULL;
    CLEANUP(policy_release) Policy *policy = check_memory(policy_new(), err);
    if (!policy)
        return NULL;
    const char *program = program_path(PROGRAM_REMOTE, err);
    if (!program || policy_add(policy, OPT_READ, program, NULL, NULL, err) < 0 ||
        copy_options(policy, stored, rule_options, COUNT(rule_options), err) < 0 ||
        copy_options(policy, stored, shared_options, COUNT(shared_options), err) < 0)
        return NULL;
    Endpoint host = destination(remote);
    vec_each (name, &remote->own_secrets) {
        const char *rule = arena_printf(&policy->arena, "%s@%s", *name, endpoint_text(&host).text);
        if (policy_add(policy, OPT_SECRET, rule, NULL, NULL, err) < 0)
            return NULL;
    }
    return TAKE(policy);
}

/* Variables */

/* 1 if the workspace has that secret for this host, 0 if it has none of that name. */
static int check_shared_secret(const Remote *remote, const Rules *rules, const char *name,
                               Error *err)
{
    Endpoint host = destination(remote);
    bool exists = false;
    vec_each (secret, &rules->secrets) {
        exists |= same(secret->name, name);
        if (same(secret->name, name) && rule_covers_host(&secret->host, &host) &&
            rule_allows_port(&secret->host, host.port))
            return 1;
    }
    if (!exists)
        return 0;
    fail(err, "mcp_config", "%s is a secret for another host", name);
    return with_fix(err, "make the workspace with --secret %s@%s too", name,
                    endpoint_text(&host).text);
}

static int check_is_private(const Remote *remote, const char *header, Error *err)
{
    if (remote->origin.is_secure || endpoint_is_loopback(&remote->origin.host))
        return 0;
    fail(err, "mcp_config", "the key in \"%.80s\" is not sent over plain HTTP", header);
    return with_fix(err, "give it an https:// URL");
}

/* `header` is NULL for the URL. */
static int place_variable(Remote *remote, const Plan *workspace, const Rules *rules,
                          const char *name, const char *header, Error *err)
{
    const char *value = variable_value(&remote->known, name) ?: "";
    int is_shared = check_shared_secret(remote, rules, name, err);
    if (is_shared < 0)
        return -1;
    if (is_shared && !header)
        return fail(err, "mcp_config", "the secret %s is for headers, not for the URL", name);
    if (!is_shared && !looks_like_key(name, value) && !(header && looks_like_key(header, value)))
        return 0;
    if (header && check_is_private(remote, header, err) < 0)
        return -1;
    /* Where no relay can fill it in, hutch-remote gets the key itself. */
    bool is_local = endpoint_is_loopback(&remote->origin.host);
    bool is_added;
    name = arena_copy(&remote->arena, name);
    if (!header || workspace->host_network || (is_local && !remote->has_own_loopback))
        is_added = json_array_append_new(json_object_get(remote->settings, "hidden"),
                                         json_text(value)) == 0;
    else
        is_added =
            vec_push(&remote->secrets, name) && (is_shared || vec_push(&remote->own_secrets, name));
    return is_added ? 0 : fail_memory(err);
}

static int find_secrets(Remote *remote, const Plan *workspace, const json_t *server, Error *err)
{
    AUTO_RULES Rules rules = {0};
    AUTO_JSON json_t *variables = config_list_variables(server);
    if (rules_add_policy(&rules, workspace->policy, err) < 0)
        return -1;
    const char *name;
    json_t *place;
    json_object_foreach (variables, name, place)
        if (place_variable(remote, workspace, &rules, name, json_string_value(place), err) < 0)
            return -1;
    return 0;
}

static json_t *expand_headers(Remote *remote, const json_t *server, Error *err)
{
    AUTO_JSON json_t *headers = json_object();
    const char *name;
    json_t *given;
    json_object_foreach (json_object_get(server, "headers"), name, given) {
        const char *value =
            config_expand(&remote->arena, json_string_value(given) ?: "", &remote->known, err);
        if (!value || header_check_value(value, err) < 0) {
            with_context(err, "header \"%.80s\"", name);
            return NULL;
        }
        json_object_set_new(headers, name, json_text(value));
    }
    return TAKE(headers);
}

/* A variable that is missing gets the fix that keeps its value outside. */
static int check_headers(Remote *remote, const json_t *server, Error *err)
{
    AUTO_JSON json_t *headers = expand_headers(remote, server, err);
    const char *missing = headers ? NULL : strstr(err->fix, "--env ");
    if (!missing)
        return headers ? 0 : -1;
    Endpoint host = destination(remote);
    missing = arena_copy(&remote->arena, missing + strlen("--env "));
    if (json_object_get(server, "variables"))
        return with_fix(err, "export %s, and add the server again or restart the workspace",
                        missing);
    return with_fix(err, "make the workspace with --secret %s@%s", missing,
                    endpoint_text(&host).text);
}

static int prepare(Remote *remote, const Plan *workspace, const json_t *server, Error *err)
{
    json_t *values = json_object_get(server, "values");
    if (keys_check_found(server, values, err) < 0)
        return -1;
    config_add_variables(&remote->arena, workspace, &remote->known);
    const char *name;
    json_t *value;
    json_object_foreach (values, name, value)
        vec_push(&remote->known,
                 arena_printf(&remote->arena, "%s=%s", name, json_string_value(value) ?: ""));
    const char *url =
        config_expand(&remote->arena, json_get_text(server, "url") ?: "", &remote->known, err);
    if (!url || url_parse(url, &remote->origin, err) < 0)
        return with_context(err, "\"url\"");
    remote->settings = json_pack("{so s[] sO*}", "url", json_text(url), "hidden", "transport",
                                 json_object_get(server, "transport"));
    if (check_headers(remote, server, err) < 0 || find_secrets(remote, workspace, server, err) < 0)
        return -1;
    return remote->settings && !remote->known.failed && !remote->arena.failed ? 0
                                                                              : fail_memory(err);
}

/* The sandbox */

/*
 * A secret's command must not find its programs in the workspace's folders. Only the workspace's
 * own Plan knows those, and has the environment without them.
 */
static void collect_environment(Remote *remote, const Plan *workspace, Strings *out)
{
    const char *const *callers = network_secrets(workspace)->environment;
    for (callers = callers ?: (const char *const *)environ; *callers; callers++)
        vec_push(out, *callers);
    vec_each (name, &remote->own_secrets)
        variable_put(out, arena_printf(&remote->arena, "%s=%s", *name,
                                       variable_value(&remote->known, *name)));
    vec_push(out, NULL);
}

static int open_sandbox(Remote *remote, const Plan *workspace, Error *err)
{
    CLEANUP(policy_release) Policy *policy = make_policy(remote, err);
    if (!policy)
        return -1;
    AUTO_VEC Strings environment = {0};
    collect_environment(remote, workspace, &environment);
    if (environment.failed || remote->arena.failed)
        return fail_memory(err);
    SandboxConfig config = {
        policy, {.environment = environment.items, .without_workdir = true}, {.single = true}};
    remote->sandbox = sandbox_open(&config, err);
    if (!remote->sandbox)
        return -1;
    LIST_INSERT_HEAD(&remotes, remote, link);
    return 0;
}

static int add_headers(Remote *remote, const json_t *server, Error *err)
{
    const Strings *inside = &sandbox_plan(remote->sandbox)->env;
    vec_each (name, &remote->secrets)
        variable_put(&remote->known, arena_printf(&remote->arena, "%s=%s", *name,
                                                  variable_value(inside, *name) ?: ""));
    json_t *headers = expand_headers(remote, server, err);
    if (!headers)
        return -1;
    return json_object_set_new(remote->settings, "headers", headers) < 0 || remote->arena.failed
               ? fail_memory(err)
               : 0;
}

Remote *remote_open(const Store *store, const Sandbox *workspace, const json_t *server, Error *err)
{
    Remote *remote = allocate(sizeof *remote, err);
    if (!remote)
        return NULL;
    const Plan *plan = sandbox_plan(workspace);
    const json_t *report = json_object_get(sandbox_ticket(workspace)->profile, "report");
    const char *backend = json_get_text(report, "backend") ?: "";
    remote->store = store;
    remote->has_own_loopback = same(backend, "native") || same(backend, "bwrap");
    pthread_mutex_lock(&lock);
    bool is_open = prepare(remote, plan, server, err) == 0 && open_sandbox(remote, plan, err) == 0;
    pthread_mutex_unlock(&lock);
    if (is_open && add_headers(remote, server, err) == 0)
        return remote;
    remote_close(remote);
    return NULL;
}

void remote_close(Remote *remote)
{
    if (!remote)
        return;
    pthread_mutex_lock(&lock);
    if (remote->sandbox)
        LIST_REMOVE(remote, link);
    pthread_mutex_unlock(&lock);
    sandbox_close(remote->sandbox);
    json_decref(remote->settings);
    vec_free(&remote->known);
    vec_free(&remote->secrets);
    vec_free(&remote->own_secrets);
    arena_free(&remote->arena);
    free(remote);
}

Sandbox *remote_sandbox(const Remote *remote)
{
    return remote->sandbox;
}

json_t *remote_settings(const Remote *remote)
{
    return remote->settings;
}

void remote_explain(const Remote *remote, Error *err)
{
    const Relay *relay = remote ? sandbox_relay(remote->sandbox) : NULL;
    AUTO_JSON json_t *denied = json_array();
    if (relay)
        relay_denied_since(relay_door(relay), 0, denied);
    const json_t *first = json_array_get(denied, 0);
    if (!first)
        return;
    fail(err, "network", "the network rules refused %s", json_get_text(first, "target") ?: "");
    with_fix(err, "%s", json_get_text(first, "fix") ?: "");
}

void remotes_follow_rules(void)
{
    HOLDING(&lock);
    for (Remote *remote = LIST_FIRST(&remotes); remote; remote = LIST_NEXT(remote, link)) {
        Error ignored;
        Relay *relay = sandbox_relay(remote->sandbox);
        CLEANUP(policy_release) Policy *policy = make_policy(remote, &ignored);
        if (!policy || (relay && relay_set_rules(relay, policy, &ignored) < 0))
            sandbox_stop(remote->sandbox);
    }
}
