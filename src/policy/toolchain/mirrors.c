/*
 * The user's choice of package mirrors, without their credentials.
 *
 * A mirror is carried in if its host is allowed. It is also where the tool has the host's cache,
 * whose entries are filed under the mirror's name, unless the rules allow the public registry.
 */
#include "base/redact.h"
#include "policy/network/network.h"
#include "policy/network/verdict.h"
#include "policy/toolchain/cache_parts.h"
#include "policy/toolchain/mirror_text.h"

enum {
    MAX_SETTINGS_SIZE = 64 * KIB,
    MAX_SOURCES = 3,
};

typedef struct {
    unsigned tools;
    const char *public_word; /* a part of the public registry's name */
    const char *variables;
    /* The first of these that names a mirror is copied, to the usual place of the first. */
    Location sources[MAX_SOURCES];
    const char *sections; /* see mirror_add_settings; NULL for Maven's XML */
    const char *keys;
} Mirror;

static const Mirror mirrors[] = {
    {TOOL_GO, "golang", "GOPROXY GOSUMDB"},
    {TOOL_CARGO,
     "crates",
     NULL,
     {{NULL, "CARGO_HOME", ".cargo", "config.toml"}, {NULL, "CARGO_HOME", ".cargo", "config"}},
     "source.* registries.*",
     "replace-with registry index"},
    {TOOL_MAVEN, "maven", NULL, {{NULL, NULL, ".m2", "settings.xml"}}},
    {TOOL_NPM | TOOL_PNPM | TOOL_YARN_CLASSIC | TOOL_YARN | TOOL_BUN | TOOL_COREPACK,
     "npmjs",
     "npm_config_registry NPM_CONFIG_REGISTRY pnpm_config_registry YARN_REGISTRY "
     "YARN_NPM_REGISTRY_SERVER COREPACK_NPM_REGISTRY",
     {{"NPM_CONFIG_USERCONFIG", NULL, "", ".npmrc"}, {NULL, NULL, "/etc", "npmrc"}},
     "",
     "registry @*:registry"},
    {TOOL_PIP,
     "pypi",
     "PIP_INDEX_URL PIP_EXTRA_INDEX_URL",
     {{"PIP_CONFIG_FILE", "XDG_CONFIG_HOME", ".config", "pip/pip.conf"},
      {NULL, NULL, ".pip", "pip.conf"},
      {NULL, NULL, "/etc", "pip.conf"}},
     "global install",
     "index[-_]url* extra[-_]index[-_]url* trusted[-_]host*"},
    {TOOL_UV,
     "pypi",
     "UV_INDEX UV_DEFAULT_INDEX UV_INDEX_URL UV_EXTRA_INDEX_URL",
     {{"UV_CONFIG_FILE", "XDG_CONFIG_HOME", ".config", "uv/uv.toml"}},
     "index pip",
     "index-url extra-index-url url name default explicit"},
};

/* These say which modules are private, or change the key under which a build is cached. */
static const char go_settings[] =
    "GOPRIVATE GONOPROXY GONOSUMDB GOFLAGS GOTOOLCHAIN GOEXPERIMENT GOAMD64 CGO_ENABLED CGO_CFLAGS "
    "CGO_CPPFLAGS CGO_CXXFLAGS CGO_LDFLAGS";

typedef struct {
    Caches *caches;
    Rules rules;
    const Mirror *mirror;
    bool serves_cache;
} Carrying;

static bool is_allowed(const Carrying *carrying, const char *url)
{
    const Policy *policy = carrying->caches->view->policy;
    Endpoint host;
    Error ignored;
    if (rule_parse_endpoint(url, &host, &ignored) < 0)
        return false;
    return network_is_host(policy) ||
           rules_judge(&carrying->rules, &host).kind == VERDICT_ALLOWED ||
           (endpoint_is_loopback(&host) && policy_has(policy, OPT_HOST_PORT));
}

static bool allows_public_registry(const Carrying *carrying)
{
    vec_each (rule, &carrying->rules.allow)
        if (rule->name && strstr(rule->name, carrying->mirror->public_word))
            return true;
    return false;
}

static bool is_wanted(const Carrying *carrying, const MirrorText *found, const char *source)
{
    View *view = carrying->caches->view;
    bool is_reached = false;
    vec_each (url, &found->urls)
        is_reached = is_reached || is_allowed(carrying, *url);
    if (is_reached && found->is_unsafe)
        view_warn(view,
                  "the mirror in %s is left out, since it cannot be told from its credentials; "
                  "name it with --env",
                  source);
    view->arena->failed |= found->text.failed || found->urls.failed;
    return !found->is_unsafe && found->urls.count > 0 && (is_reached || carrying->serves_cache);
}

static void carry_variable(const Carrying *carrying, const char *name)
{
    View *view = carrying->caches->view;
    const char *value = caches_setting(carrying->caches, name);
    if (!value)
        return;
    CLEANUP(mirror_text_free) MirrorText found = {view->arena};
    mirror_add_value(&found, value);
    /* Such as GOSUMDB=off. */
    bool is_keyword = found.urls.count == 0 && !found.is_unsafe && !strpbrk(value, "@:/");
    if (is_keyword || is_wanted(carrying, &found, name))
        view_set_variable(view, name, buf_text(&found.text));
}

/*
 * A file and not a variable, so that the project's own settings still win. NULL if the place is
 * the host's, or a workspace has its own file there.
 */
static const char *place_for_copy(const Caches *caches, const Location *location)
{
    View *view = caches->view;
    const char *folder = path_join(view->arena, caches->home, location->usual);
    const char *moved = location->base ? arena_printf(view->arena, "%s=", location->base) : NULL;
    vec_each (entry, &view->variables)
        if (moved && starts_with(*entry, moved))
            folder = *entry + strlen(moved);
    const char *place = path_join(view->arena, folder, location->below);
    AUTO_CLOSE int own = caches_open_own(caches, place);
    return own < 0 && errno == ENOENT && !view_shows(view, place) ? place : NULL;
}

/* etc.c copies those of the system's files that have no credentials. */
static bool is_copied_already(const View *view, const char *path)
{
    vec_each (rule, &view->rules)
        if (same(rule->target, path))
            return true;
    return false;
}

/* Returns whether the file names a mirror. */
static bool carry_file(const Carrying *carrying, const Location *source)
{
    View *view = carrying->caches->view;
    const Mirror *mirror = carrying->mirror;
    const char *path = caches_locate(carrying->caches, source);
    const char *text = path && !is_copied_already(view, path)
                           ? read_settings(view, path, MAX_SETTINGS_SIZE)
                           : NULL;
    if (!text)
        return false;
    CLEANUP(mirror_text_free) MirrorText found = {view->arena};
    if (mirror->sections)
        mirror_add_settings(&found, text, mirror->sections, mirror->keys);
    else
        mirror_add_maven(&found, text);
    const char *place = is_wanted(carrying, &found, view_quote(view, path))
                            ? place_for_copy(carrying->caches, mirror->sources)
                            : NULL;
    if (place)
        view_add_file(view, place, arena_copy(view->arena, buf_text(&found.text)),
                      "the user's mirrors, without credentials");
    return found.urls.count > 0;
}

static void carry_mirror(const Carrying *carrying)
{
    const Mirror *mirror = carrying->mirror;
    const char *names = mirror->variables;
    for (const char *name; (name = next_word(carrying->caches->view->arena, &names, ' '));)
        carry_variable(carrying, name);
    for (size_t i = 0; i < MAX_SOURCES && mirror->sources[i].below; i++)
        if (carry_file(carrying, &mirror->sources[i]))
            break;
}

static void carry_go_settings(Caches *caches)
{
    const char *names = go_settings;
    for (const char *name; (name = next_word(caches->view->arena, &names, ' '));) {
        const char *value = caches_setting(caches, name);
        if (value && !value_is_secret(value))
            view_set_variable(caches->view, name, value);
    }
}

static void carrying_free(Carrying *carrying)
{
    rules_free(&carrying->rules);
}

void mirrors_add(Caches *caches)
{
    const Policy *policy = caches->view->policy;
    bool may_reach = caches->is_online || policy_has(policy, OPT_HOST_PORT);
    CLEANUP(carrying_free) Carrying carrying = {caches};
    Error ignored; /* network_add has checked the rules */
    if ((!may_reach && !caches->tools_served) ||
        rules_add_policy(&carrying.rules, policy, &ignored) < 0)
        return;
    for (const Mirror *mirror = mirrors; mirror < mirrors + COUNT(mirrors); mirror++) {
        carrying.mirror = mirror;
        carrying.serves_cache =
            caches->tools_served & mirror->tools && !allows_public_registry(&carrying);
        if (may_reach || carrying.serves_cache)
            carry_mirror(&carrying);
    }
    if (tools_suggested(caches->view) & TOOL_GO)
        carry_go_settings(caches);
}
