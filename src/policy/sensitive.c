#include "policy/sensitive.h"

#include "base/path.h"
#include "policy/compile.h"
#include "policy/secrets/names.h"

static const char *const key_endings[] = {
    ".key",    ".p12",      ".pfx",        ".keytab",     "key.pem",          "_key",
    "/id_rsa", "/id_ecdsa", "/id_ed25519", "credentials", "credentials.json", "/token",
    "/shadow", "/gshadow",  "/sudoers",
};

static const char *const key_folders[] = {
    "/etc/ssl/private",
    "/etc/pki/tls/private",
    "/run/secrets",
    "/run/credentials",
};

void sensitive_open(Sensitive *sensitive)
{
    static const Policy empty;
    static const char *const no_variables[] = {NULL};
    *sensitive = (Sensitive){.view = {.arena = &sensitive->arena,
                                      .policy = &empty,
                                      .environment = (const char *const *)environ ?: no_variables}};
    Caller caller;
    caller_identify(&sensitive->view, &caller);
    credentials_list(&sensitive->view, &caller);
}

void sensitive_close(Sensitive *sensitive)
{
    vec_free(&sensitive->view.rules);
    vec_free(&sensitive->view.guards);
    vec_free(&sensitive->view.credentials);
    arena_free(&sensitive->arena);
}

bool sensitive_is_credential(Sensitive *sensitive, const char *path)
{
    vec_each (guard, &sensitive->view.guards)
        if (guard->kind == MOUNT_HIDE && path_within(path, guard->path))
            return true;
    vec_each (place, &sensitive->view.credentials)
        if (path_within(path, *place))
            return true;
    for (size_t i = 0; i < COUNT(key_folders); i++)
        if (path_within(path, key_folders[i]))
            return true;
    for (size_t i = 0; i < COUNT(key_endings); i++)
        if (ends_with(path, key_endings[i]))
            return true;
    const char *folder = path_name(path_parent(&sensitive->arena, path));
    return secret_format_of(folder, path_name(path)) != SECRET_NONE;
}

bool sensitive_is_too_broad(const Sensitive *sensitive, const char *path)
{
    return view_is_too_broad(&sensitive->view, path);
}

bool sensitive_is_never_shown(const Sensitive *sensitive, const char *path)
{
    return path_within(path, sensitive->view.state) || path_within(path, "/proc");
}
