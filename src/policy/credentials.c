/* The paths that stay hidden when a wider rule shows what is around them. */
#include "base/path.h"
#include "policy/compile.h"
#include "policy/look.h"
#include "policy/variable.h"

typedef struct {
    const char *folder;   /* in the home */
    const char *variable; /* that may name another, or NULL */
    const char *const *names;
    size_t foremost; /* how many of the names are followed through links on every launch */
} Cabinet;

static const Cabinet cabinets[] = {
    {"", NULL,
     NAMES(".ssh", ".gnupg", ".aws", ".kube", ".netrc", ".git-credentials", ".git-credential-cache",
           ".pki", ".password-store", ".Xauthority", ".authinfo", ".azure", ".oci", ".docker",
           ".boto", ".s3cfg", ".vault-token", ".pgpass", ".my.cnf", ".npmrc", ".pypirc", ".mozilla",
           ".claude/.credentials.json", ".codex/auth.json", ".gemini/oauth_creds.json",
           ".gemini/google_accounts.json", ".gemini/mcp-oauth-tokens.json", ".gemini/.env"),
     6},
    {".config", "XDG_CONFIG_HOME",
     NAMES("gh", "git/credentials", "glab-cli", "hub", "gcloud", "doctl", "op", "rclone", "sops",
           "containers/auth.json", "helm/registry", "pypoetry/auth.toml", "google-chrome",
           "chromium"),
     2},
    {".local/share", "XDG_DATA_HOME",
     NAMES("keyrings", "kwalletd", "python_keyring", "uv/credentials", "opencode/auth.json",
           "opencode/mcp-auth.json")},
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

/*
 * Looking at a path costs a system call, and there are a hundred. Most are only listed here, and
 * looked at once it is known that a rule could show them.
 */
static void list_cabinet(View *view, const char *base, const char *folder, const Cabinet *cabinet,
                         bool follow)
{
    for (size_t at = 0; cabinet->names[at]; at++) {
        const char *name =
            *folder ? path_join(view->arena, folder, cabinet->names[at]) : cabinet->names[at];
        if (follow && at < cabinet->foremost) {
            Resolved path;
            resolve_below(view->arena, base, name, &path);
            if (!S_ISCHR(path.info.st_mode))
                view_guard(view, &path, MOUNT_HIDE, FROM_GUARD, credentials);
        } else {
            vec_push(&view->credentials, path_join(view->arena, base, name));
        }
    }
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

void credentials_list(View *view, const Caller *caller)
{
    const char *other = path_clean(view->arena, caller->passwd_home ?: view->home);
    for (const Cabinet *cabinet = cabinets; cabinet < cabinets + COUNT(cabinets); cabinet++) {
        list_cabinet(view, view->home, cabinet->folder, cabinet, true);
        if (!same(other, view->home))
            list_cabinet(view, other, cabinet->folder, cabinet, false);
        const char *moved =
            cabinet->variable ? variable_find(view->environment, cabinet->variable) : NULL;
        if (moved && *moved == '/')
            list_cabinet(view, "/", path_clean(view->arena, moved) + 1, cabinet, true);
    }
    for (size_t at = 0; at < COUNT(pointers); at++)
        guard_pointed_to(view, variable_find(view->environment, pointers[at]));
}

typedef struct {
    View *view;
    bool thorough; /* the user has named paths, which may lead anywhere */
    Strings shown; /* else, the few host paths that are shown besides the system's */
} Exposure;

static void hide(const Exposure *exposure, const char *text, Origin origin, const char *reason)
{
    bool near = exposure->thorough;
    vec_each (shown, &exposure->shown)
        near = near || path_within(text, *shown) || path_within(*shown, text);
    if (!near)
        return;
    Resolved path;
    resolve_path(exposure->view->arena, text, &path);
    /* People switch such a file off by linking it to /dev/null. */
    if (!S_ISCHR(path.info.st_mode))
        view_guard(exposure->view, &path, MOUNT_HIDE, origin, reason);
}

void credentials_guard(View *view)
{
    Exposure exposure = {view, policy_has(view->policy, OPT_WORKDIR)};
    vec_each (rule, &view->rules)
        exposure.thorough |= rule->origin == FROM_USER && mount_has_source(rule);
    vec_each (rule, &view->rules)
        if (!exposure.thorough && rule->origin != FROM_DEFAULT && mount_has_source(rule))
            vec_push(&exposure.shown, rule->source);

    vec_each (path, &view->credentials)
        hide(&exposure, *path, FROM_GUARD, credentials);
    for (size_t at = 0; at < COUNT(host_secrets); at++)
        hide(&exposure, host_secrets[at], FROM_GUARD, credentials);
    for (size_t at = 0; at < COUNT(runtime_places); at++)
        hide(&exposure, runtime_places[at], FROM_DEFAULT, runtime);
    hide(&exposure, arena_printf(view->arena, "/tmp/tmux-%u", (unsigned)geteuid()), FROM_DEFAULT,
         runtime);
    const char *sockets = variable_find(view->environment, "XDG_RUNTIME_DIR");
    if (sockets && *sockets == '/' && !view_is_no_project(view, path_clean(view->arena, sockets)))
        hide(&exposure, path_clean(view->arena, sockets), FROM_DEFAULT, runtime);

    view->guards.failed |= exposure.shown.failed || view->credentials.failed;
    vec_free(&exposure.shown);
}
