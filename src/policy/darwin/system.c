/* What every sandbox has on macOS. Nothing can be mounted there, so all paths are the host's own.
 */
#include "base/path.h"
#include "policy/compile.h"
#include "policy/network/network.h"

typedef struct {
    const char *reason;
    const char *folder;
    const char *const *names;
} Group;

const char system_tmp[] = "/private/tmp";

/* Not the whole of /System, whose Volumes/Data is every user's files under another name. */
static const Group shown[] = {
    {"the system", "/", NAMES("bin", "sbin", "usr", "Library/Apple", "private/var/select")},
    {"the system's libraries", "/System",
     NAMES("Cryptexes/OS", "Volumes/Preboot/Cryptexes/OS", "Volumes/Preboot/Cryptexes/Rosetta",
           "Library/dyld", "Library/Frameworks", "Library/PrivateFrameworks",
           "Library/SubFrameworks", "Library/Extensions", "iOSSupport", "Library/FeatureFlags",
           "Library/Preferences/Logging")},
    {"the system libraries' settings", "/",
     NAMES("Library/Preferences/Logging", "private/var/db/eligibilityd/eligibility.plist")},
    {"the names of users and groups", "/private/var/db",
     NAMES("DarwinDirectory/local/recordStore.data")},
    /* Node exits if it may not read openssl.cnf there. */
    {"certificates", "/System/Library", NAMES("OpenSSL")},
    {"the system's name", "/System/Library/CoreServices",
     NAMES("SystemVersion.plist", "SystemVersionCompat.plist", ".SystemVersionPlatform.plist")},
    {"fonts and documents", "/System/Library", NAMES("Fonts")},
    {"a language runtime", "/",
     NAMES("System/Library/Perl", "System/Library/Tcl", "Library/Perl", "Library/Ruby",
           "Library/Java/JavaVirtualMachines", "Library/Frameworks/Python.framework")},
    {"time zone and locale", "/private/var/db", NAMES("timezone")},
    {"Homebrew", "/opt", NAMES("homebrew")},
    {"Xcode's tools", "/Library",
     NAMES("Developer/CommandLineTools", "Developer/PrivateFrameworks",
           "Preferences/com.apple.dt.Xcode.plist")},
};

static const Group settings[] = {
    {"certificates", "/private/etc", NAMES("ssl/cert.pem", "ssl/certs", "ssl/openssl.cnf")},
    {"time zone and locale", "/private/etc", NAMES("localtime")},
    {"the system's tables", "/private/etc",
     NAMES("group", "hosts", "networks", "passwd", "protocols", "services", "shells")},
    {"the shells' start-up files", "/private/etc",
     NAMES("bashrc", "manpaths", "manpaths.d", "paths", "paths.d", "profile", "zprofile", "zshenv",
           "zshrc")},
};

/* What xcode-select has chosen, and what it takes if nothing has been. */
static const char *const developer_folders[] = {
    "/private/var/db/xcode_select_link",
    "/private/var/select/developer_dir",
    "/Applications/Xcode.app/Contents/Developer",
};

static const char *const devices[] = {
    "/dev/null", "/dev/zero", "/dev/random", "/dev/urandom", "/dev/dtracehelper",
};

/* The databases, logs and sockets of Homebrew's services. */
static const char *const service_data[] = {"/opt/homebrew/var", "/usr/local/var"};

/* In the home's Library. */
static const char *const credentials[] = {
    "Keychains",
    "Accounts",
    "Containers",
    "Cookies",
    "Group Containers",
    "HTTPStorages",
    "Mail",
    "Messages",
    "Safari",
    "Application Support/1Password",
    "Application Support/BraveSoftware",
    "Application Support/Firefox",
    "Application Support/Google/Chrome",
    "Application Support/Microsoft Edge",
    "Application Support/doctl",
    "Application Support/pypoetry/auth.toml",
    "Application Support/sops",
    "Preferences/helm/registry",
};

static const char *const host_secrets[] = {
    "/Library/Keychains",      "/private/etc/master.passwd", "/private/etc/krb5.keytab",
    "/private/etc/ssh",        "/private/etc/sudoers",       "/private/etc/sudoers.d",
    "/private/var/db/dslocal", "/private/var/db/SystemKey",
};

static void show(View *view, const char *text, const char *reason)
{
    Resolved path;
    if (resolve_path(view->arena, text, &path) && !view_is_steered(view, &path))
        view_show(view, &path, MOUNT_READ, FROM_DEFAULT, reason);
}

static void show_groups(View *view, const Group *groups, size_t count)
{
    for (const Group *group = groups; group < groups + count; group++)
        for (const char *const *name = group->names; *name; name++)
            show(view, path_join(view->arena, group->folder, *name), group->reason);
}

/* Xcode's tools load frameworks from all over the application. */
static bool show_developer_folder(View *view, const char *folder)
{
    Resolved path;
    if (!resolve_path(view->arena, folder, &path) || view_is_steered(view, &path) ||
        view_is_too_broad(view, path.real))
        return false;
    view_show_links(view, &path, FROM_DEFAULT, "Xcode's tools");
    bool is_in_application = ends_with(path.real, ".app/Contents/Developer");
    for (int step = 0; is_in_application && step < 2; step++)
        path.real = path_parent(view->arena, path.real);
    show(view, path.real, "Xcode's tools");
    return true;
}

static void show_xcode(View *view)
{
    for (size_t at = 0; at < COUNT(developer_folders); at++)
        show_developer_folder(view, developer_folders[at]);
    /* It wins over xcode-select, and may name the application itself. */
    const char *chosen = view_variable(view, "DEVELOPER_DIR") ?: "";
    if (*chosen == '/' && show_developer_folder(view, chosen))
        view_set_variable(view, "DEVELOPER_DIR", chosen);
}

static void hide(View *view, const char *text, Origin origin, const char *reason)
{
    Resolved path;
    if (resolve_path(view->arena, text, &path))
        view_guard(view, &path, MOUNT_HIDE, origin, reason);
}

static void list_credentials(View *view, const char *home)
{
    const char *library = path_join(view->arena, home, "Library");
    for (size_t at = 0; at < COUNT(credentials); at++)
        vec_push(&view->credentials, path_join(view->arena, library, credentials[at]));
}

void system_add_own(View *view, const Caller *caller)
{
    show_groups(view, shown, COUNT(shown));
    show_xcode(view);
    for (size_t at = 0; at < COUNT(devices); at++)
        system_add_default(
            view, (Mount){.kind = MOUNT_DEVICE, .target = devices[at], .source = devices[at]},
            "a minimal /dev");
    for (size_t at = 0; at < COUNT(service_data); at++)
        hide(view, service_data[at], FROM_DEFAULT, "the data of Homebrew's services");

    list_credentials(view, view->home);
    if (caller->passwd_home && !same(caller->passwd_home, view->home))
        list_credentials(view, path_clean(view->arena, caller->passwd_home));
    for (size_t at = 0; at < COUNT(host_secrets); at++)
        vec_push(&view->credentials, host_secrets[at]);
}

/* Only an image needs these two, and no backend here can hold one. */
void system_add_kernel(View *view UNUSED)
{
}

void etc_add_generated(View *view UNUSED)
{
}

void etc_add(View *view)
{
    show_groups(view, settings, COUNT(settings));
    /* For programs with a resolver of their own, such as Node's dns.resolve. */
    if (network_is_host(view->policy))
        show(view, "/private/etc/resolv.conf", "the host's network");
}

/* Directory Services answers for the user. */
void accounts_add(View *view UNUSED, const Caller *caller UNUSED)
{
}
