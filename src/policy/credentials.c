/* The paths that stay hidden when a wider rule shows what is around them. */
#include "base/path.h"
#include "policy/compile.h"
#include "policy/look.h"

static const char *const in_home[] = {
    ".ssh",
    ".gnupg",
    ".pki",
    ".password-store",
    ".Xauthority",
    ".netrc",
    ".authinfo",
    ".aws",
    ".azure",
    ".oci",
    ".kube",
    ".docker",
    ".boto",
    ".s3cfg",
    ".vault-token",
    ".git-credentials",
    ".git-credential-cache",
    ".pgpass",
    ".my.cnf",
    ".npmrc",
    ".pypirc",
    ".mozilla",
};

typedef struct {
    const char *folder;   /* in the home */
    const char *variable; /* that may name another, or NULL */
    const char *const *names;
} Cabinet;

#define NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})

static const Cabinet cabinets[] = {
    {".config", "XDG_CONFIG_HOME",
     NAMES("gh", "glab-cli", "hub", "git/credentials", "gcloud", "doctl", "op", "rclone", "sops",
           "containers/auth.json", "helm/registry", "pypoetry/auth.toml", "google-chrome",
           "chromium")},
    {".local/share", "XDG_DATA_HOME",
     NAMES("keyrings", "kwalletd", "python_keyring", "uv/credentials")},
    {".cache", "XDG_CACHE_HOME",
     NAMES("git/credential", "huggingface/token", "huggingface/stored_tokens")},
    {".cargo", "CARGO_HOME", NAMES("credentials", "credentials.toml")},
    {".gem", NULL, NAMES("credentials")},
    {".m2", NULL, NAMES("settings.xml", "settings-security.xml")},
    {".gradle", NULL, NAMES("gradle.properties")},
    {".terraform.d", NULL, NAMES("credentials.tfrc.json")},
};

/* Variables whose value is the path of a credential, or of a socket that stands for one. */
static const char *const pointers[] = {
    "SSH_AUTH_SOCK",
    "GNUPGHOME",
    "KUBECONFIG",
    "GH_CONFIG_DIR",
    "DOCKER_CONFIG",
    "NETRC",
    "AWS_SHARED_CREDENTIALS_FILE",
    "GOOGLE_APPLICATION_CREDENTIALS",
    "XAUTHORITY",
};

static const char *const host_secrets[] = {
    "/etc/shadow",
    "/etc/shadow-",
    "/etc/gshadow",
    "/etc/gshadow-",
    "/etc/sudoers",
    "/etc/sudoers.d",
    "/etc/ssl/private",
    "/etc/pki/tls/private",
    "/etc/krb5.keytab",
    "/etc/ssh/ssh_host_rsa_key",
    "/etc/ssh/ssh_host_ecdsa_key",
    "/etc/ssh/ssh_host_ed25519_key",
    "/etc/machine-id",
    "/var/lib/dbus/machine-id",
};

/*
 * A read-only mount does not stop a connection to a socket in it. Projects and toolchains can lie
 * below these, so they are only covered where a rule shows them from above.
 */
static const char *const runtime_places[] = {
    "/proc",
    "/dev",
    "/run",
    "/run/user",
    "/run/docker.sock",
    "/run/docker",
    "/run/containerd",
    "/run/podman",
    "/run/crio",
    "/run/dbus",
    "/run/systemd/private",
    "/run/libvirt",
    "/run/snapd.socket",
    "/run/secrets",
    "/run/credentials",
    "/tmp/.X11-unix",
    "/tmp/.ICE-unix",
    "/var/lib/lxd/unix.socket",
    "/var/lib/incus/unix.socket",
    "/var/snap/lxd/common/lxd/unix.socket",
};

static const char credentials[] = "credentials are hidden unless named exactly";
static const char runtime[] =
    "the host's sockets and run-time files are hidden unless named exactly";

static void hide_below(View *view, const char *folder, const char *name)
{
    Resolved path;
    resolve_below(view->arena, folder, name, &path);
    view_guard(view, &path, MOUNT_HIDE, FROM_GUARD, credentials);
}

static void guard_cabinet(View *view, const char *folder, const char *path, const Cabinet *cabinet)
{
    Resolved found;
    bool exists = resolve_below(view->arena, folder, path, &found);
    for (const char *const *name = cabinet->names; *name; name++) {
        if (found.link_count > 0)
            hide_below(view, folder, path_join(view->arena, path, *name));
        else if (exists)
            hide_below(view, found.real, *name);
        else
            vec_push(&view->guards, (Guard){path_join(view->arena, found.real, *name), MOUNT_HIDE,
                                            FROM_GUARD, credentials, MOUNT_ABSENT});
    }
}

static void guard_home(View *view, const char *home)
{
    for (size_t at = 0; at < COUNT(in_home); at++)
        hide_below(view, home, in_home[at]);
    for (size_t at = 0; at < COUNT(cabinets); at++)
        guard_cabinet(view, home, cabinets[at].folder, &cabinets[at]);
}

/* A variable that names /dev/null or a whole home, to switch a feature off, must hide nothing. */
static void guard_pointed_to(View *view, const char *list)
{
    for (const char *at = list ?: ""; *at; at += *at == ':') {
        size_t length = strcspn(at, ":");
        Resolved path;
        if (*at == '/' && resolve_path(view->arena, arena_slice(view->arena, at, length), &path) &&
            !S_ISCHR(path.info.st_mode) && !view_is_too_broad(view, path.real))
            view_guard(view, &path, MOUNT_HIDE, FROM_GUARD, credentials);
        at += length;
    }
}

void credentials_guard(View *view, const Caller *caller)
{
    guard_home(view, view->home);
    Resolved other;
    if (caller->passwd_home && resolve_path(view->arena, caller->passwd_home, &other) &&
        !same(other.real, view->home))
        guard_home(view, other.real);

    for (size_t at = 0; at < COUNT(cabinets); at++) {
        const char *name = cabinets[at].variable;
        const char *moved = name ? variable_find(view->environment, name) : NULL;
        if (moved && *moved == '/')
            guard_cabinet(view, "/", moved, &cabinets[at]);
    }
    for (size_t at = 0; at < COUNT(pointers); at++)
        guard_pointed_to(view, variable_find(view->environment, pointers[at]));
}

/* The default view shows none of these, so it need not pay for looking at them. */
static void hide_if_shown(View *view, const char *text, Origin origin, const char *reason)
{
    bool shown = false;
    vec_each (rule, &view->rules)
        shown = shown || (mount_has_source(rule) && path_within(text, rule->source));
    Resolved path;
    if (shown && resolve_path(view->arena, text, &path) && !S_ISCHR(path.info.st_mode))
        view_guard(view, &path, MOUNT_HIDE, origin, reason);
}

void host_secrets_guard(View *view)
{
    for (size_t at = 0; at < COUNT(host_secrets); at++)
        hide_if_shown(view, host_secrets[at], FROM_GUARD, credentials);
    for (size_t at = 0; at < COUNT(runtime_places); at++)
        hide_if_shown(view, runtime_places[at], FROM_DEFAULT, runtime);

    const char *own[] = {
        variable_find(view->environment, "XDG_RUNTIME_DIR"),
        arena_printf(view->arena, "/tmp/tmux-%u", (unsigned)geteuid()),
    };
    for (size_t at = 0; at < COUNT(own); at++)
        if (own[at] && *own[at] == '/')
            hide_if_shown(view, path_clean(view->arena, own[at]), FROM_DEFAULT, runtime);
}
