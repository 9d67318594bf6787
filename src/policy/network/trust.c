#include "policy/network/trust.h"

#include "base/path.h"
#include "os/certificates.h"
#include "policy/inspect.h"
#include "policy/toolchain/mirror_text.h"
#include "policy/variable.h"

#define AUTHORITY TRUST_FOLDER "/authority.pem"

static const struct {
    const char *name;
    const char *inside; /* with an authority; NULL for a folder's, which stays as it is */
} variables[] = {
    {"SSL_CERT_FILE", TRUST_BUNDLE},
    {"SSL_CERT_DIR", NULL},
    {"REQUESTS_CA_BUNDLE", TRUST_BUNDLE},
    {"CURL_CA_BUNDLE", TRUST_BUNDLE},
    {"PIP_CERT", TRUST_BUNDLE},
    {"GIT_SSL_CAINFO", TRUST_BUNDLE},
    {"GIT_SSL_CAPATH", NULL},
    {"NODE_EXTRA_CA_CERTS", AUTHORITY},
    {"AWS_CA_BUNDLE", TRUST_BUNDLE},
    {"CARGO_HTTP_CAINFO", TRUST_BUNDLE},
    {"npm_config_cafile", TRUST_BUNDLE},
    {"NPM_CONFIG_CAFILE", TRUST_BUNDLE},
    {"DENO_CERT", AUTHORITY},
    {"CONDA_SSL_VERIFY", TRUST_BUNDLE},
    {"NIX_SSL_CERT_FILE", TRUST_BUNDLE},
    {"GRPC_DEFAULT_SSL_ROOTS_FILE_PATH", TRUST_BUNDLE},
};

/* The files that etc.c copies, in which a company names its own certificates. */
static const struct {
    const char *path;
    const char *sections; /* see mirror_add_settings */
    const char *key;
} system_settings[] = {
    {"/etc/pip.conf", "global install", "cert"},
    {"/etc/npmrc", "", "cafile"},
};

static const char *const system_java_stores[] = {
    "/etc/ssl/certs/java/cacerts",
    "/etc/pki/java/cacerts",
};

static bool find_certificates(View *view, const char *text, Resolved *path)
{
    return *text == '/' && resolve_path(view->arena, text, path) && !view_is_steered(view, path) &&
           !view_is_too_broad(view, path->real) &&
           (S_ISREG(path->info.st_mode) || S_ISDIR(path->info.st_mode));
}

/* The relay believes these, so a command must not be able to add to them for the next run. */
static void add_place(View *view, Trust *trust, const Resolved *path, const char *reason)
{
    if (same(path->real, trust->system_bundle ?: "") ||
        same(path->real, trust->system_folder ?: "") ||
        is_one_of(path->real, trust->places, trust->place_count) ||
        trust->place_count == TRUST_MAX_PLACES)
        return;
    trust->places[trust->place_count++] = path->real;
    if (view_is_writable(view, path->real))
        view_guard(view, path, MOUNT_READ, FROM_GUARD, reason);
}

/* `trust` is NULL without an authority. SSL_CERT_DIR may be a list. */
static void follow_variable(View *view, size_t index, Trust *trust)
{
    const char *name = variables[index].name;
    const char *value = view_variable(view, name);
    bool passes_on = !trust || !variables[index].inside;
    for (const char *rest = value; rest && *rest; rest += *rest == ':') {
        Resolved path;
        const char *text = arena_slice(view->arena, rest, strcspn(rest, ":"));
        rest += strcspn(rest, ":");
        if (!find_certificates(view, text, &path))
            continue;
        if (trust)
            add_place(view, trust, &path, name);
        if (passes_on && !view->image) {
            view_show(view, &path, MOUNT_READ, FROM_TOOLCHAIN, name);
            view_set_variable(view, name, value);
        }
    }
    if (!passes_on)
        view_set_variable(view, name, variables[index].inside);
}

void trust_pass_on(View *view)
{
    for (size_t at = 0; at < COUNT(variables); at++)
        follow_variable(view, at, NULL);
}

/* Finds the certificates that one of those copies names, if anybody may read them. */
static bool find_configured(View *view, size_t index, Resolved *path)
{
    CLEANUP(mirror_text_free) MirrorText found = {view->arena};
    vec_each (rule, &view->rules)
        if (rule->kind == MOUNT_FILE && same(rule->target, system_settings[index].path))
            mirror_add_settings(&found, rule->source, system_settings[index].sections,
                                system_settings[index].key);
    const char *value = strrchr(buf_text(&found.text), '=');
    if (!value)
        return false;
    value += strspn(value, "= \t\"");
    const char *text = arena_slice(view->arena, value, strcspn(value, "\"\n"));
    return find_certificates(view, text, path) && path->info.st_mode & S_IROTH;
}

void trust_show_configured(View *view)
{
    Resolved path;
    for (size_t at = 0; at < COUNT(system_settings); at++) {
        if (!find_configured(view, at, &path))
            continue;
        if (view_shows(view, path.real))
            view_show_links(view, &path, FROM_TOOLCHAIN, system_settings[at].path);
        else
            view_show(view, &path, MOUNT_READ, FROM_TOOLCHAIN, system_settings[at].path);
    }
}

/* Returns the real path of the host's file that is covered, or NULL if there is none. */
static const char *cover(View *view, const char *text, const char *reason)
{
    Resolved path;
    if (!find_certificates(view, text, &path) || !S_ISREG(path.info.st_mode) ||
        view_is_writable(view, path.real))
        return NULL;
    vec_each (rule, &view->rules)
        if (rule->kind == MOUNT_FILE && same(rule->reason, reason) && same(rule->target, path.real))
            return NULL;
    /* An image keeps its own, which its package manager has to be able to replace. */
    if (!view->image)
        view_add_file(view, path.real, "", reason);
    return path.real;
}

/* Java 8 has its runtime in a folder of its own. */
static void cover_java_home(View *view, const char *home)
{
    if (!cover(view, path_join(view->arena, home, "lib/security/cacerts"), TRUST_JAVA_REASON))
        cover(view, path_join(view->arena, home, "jre/lib/security/cacerts"), TRUST_JAVA_REASON);
}

/* Java has no variable for its certificates but JAVA_TOOL_OPTIONS, which it announces at each
 * start. */
static void cover_java(View *view)
{
    for (size_t at = 0; at < COUNT(system_java_stores); at++)
        cover(view, system_java_stores[at], TRUST_JAVA_REASON);
    const char *home = view_variable(view, "JAVA_HOME");
    if (home)
        cover_java_home(view, home);
    for (const char *rest = view_variable(view, "PATH"); rest && *rest; rest += *rest == ':') {
        Resolved java;
        const char *text = arena_printf(view->arena, "%.*s/java", (int)strcspn(rest, ":"), rest);
        rest += strcspn(rest, ":");
        if (*text != '/' || access(text, X_OK) < 0 || !resolve_path(view->arena, text, &java))
            continue;
        cover_java_home(view, path_parent(view->arena, path_parent(view->arena, java.real)));
        return;
    }
}

void trust_plan(View *view, Trust *out)
{
    /* The system's own file is covered too, for programs that are started without the variables. */
    for (size_t at = 0; at < COUNT(system_bundles) && !out->system_bundle; at++)
        out->system_bundle = cover(view, system_bundles[at], TRUST_BUNDLE_REASON);
    if (same(out->system_bundle ?: "", system_bundles[0]))
        out->system_folder = path_parent(view->arena, out->system_bundle);
    view_add_file(view, TRUST_BUNDLE, "", TRUST_BUNDLE_REASON);
    view_add_file(view, AUTHORITY, "", TRUST_AUTHORITY_REASON);
    cover_java(view);
    for (size_t at = 0; at < COUNT(variables); at++)
        follow_variable(view, at, out);
    /* The variables win over those settings, so the bundle has to take their place. */
    Resolved path;
    for (size_t at = 0; at < COUNT(system_settings); at++)
        if (find_configured(view, at, &path))
            add_place(view, out, &path, system_settings[at].path);
}

void trust_set_variables(Strings *env, Arena *arena)
{
    for (size_t at = 0; at < COUNT(variables); at++)
        if (variables[at].inside)
            variable_put(env,
                         arena_printf(arena, "%s=%s", variables[at].name, variables[at].inside));
}
