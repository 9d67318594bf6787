/* The part of /etc that programs need, and the files that stand in for the host's. */
#include <fcntl.h>
#include <fnmatch.h>

#include "base/io.h"
#include "base/path.h"
#include "base/redact.h"
#include "policy/compile.h"

enum {
    /* Up to here, copying a file costs less than mounting and unmounting it. */
    COPY_LIMIT = 32 * 1024,
};

typedef enum {
    ALWAYS,
    WITH_HOST_NETWORK,
    UNLESS_SECRET, /* a package manager's settings, which may hold a token */
} Condition;

typedef struct {
    const char *reason;
    Condition condition;
    const char *const *names; /* the first component may be a pattern */
} Need;

#define NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})

static const Need needs[] = {
    {"the system's choice of programs", ALWAYS, NAMES("alternatives")},
    {"the dynamic linker", ALWAYS, NAMES("ld.so.cache", "ld.so.conf", "ld.so.conf.d", "ld-musl-*")},
    {"certificates", ALWAYS,
     NAMES("ssl/certs", "ssl/cert.pem", "ssl/ca-bundle.pem", "ssl/openssl.cnf", "pki/ca-trust",
           "pki/java", "pki/tls/certs", "pki/tls/cert.pem", "pki/tls/openssl.cnf",
           "ca-certificates/extracted", "crypto-policies")},
    {"time zone and locale", ALWAYS, NAMES("localtime", "timezone", "locale.alias", "locale.conf")},
    {"fonts and documents", ALWAYS,
     NAMES("fonts", "papersize", "texmf", "ImageMagick-*", "libreoffice", "groff", "manpath.config",
           "man_db.conf")},
    {"terminals", ALWAYS, NAMES("terminfo", "inputrc")},
    {"the system's name", ALWAYS, NAMES("os-release", "lsb-release", "*_version", "*-release")},
    {"the system's tables", ALWAYS, NAMES("services", "protocols", "mime.types", "shells", "mtab")},
    {"a language runtime", ALWAYS,
     NAMES("python3*", "perl", "java*", "maven", "php", "php.ini", "php.d", "R", "mono", "dotnet",
           "ocamlfind.conf", "matplotlibrc", "octave", "clang")},
    {"a package manager's settings", UNLESS_SECRET, NAMES("pip.conf", "npmrc", "gemrc")},
    {"--net host", WITH_HOST_NETWORK, NAMES("host.conf", "gai.conf")},
};

static bool holds_secret(const char *text)
{
    return value_is_secret(text) || strcasestr(text, "_auth") || strcasestr(text, "password");
}

/* Only text that anybody may read is copied: root's own reading must not be passed on. */
static const char *read_small(View *view, const Resolved *path)
{
    AUTO_BUF Buf text = {0};
    if (!S_ISREG(path->info.st_mode) || !(path->info.st_mode & S_IROTH) ||
        path->info.st_size > COPY_LIMIT ||
        read_file_at(AT_FDCWD, path->real, &text, COPY_LIMIT) < 0 ||
        strlen(buf_text(&text)) != text.size)
        return NULL;
    return arena_copy(view->arena, buf_text(&text));
}

static void add_name(View *view, const Need *need, const char *name)
{
    Resolved path;
    if (!resolve_below(view->arena, "/etc", name, &path) || view_is_too_broad(view, path.real) ||
        view_is_steered(view, &path))
        return;
    const char *copy = path_within(path.real, "/usr") && need->condition != UNLESS_SECRET
                           ? NULL
                           : read_small(view, &path);
    if (need->condition == UNLESS_SECRET && (!copy || holds_secret(copy)))
        return;
    if (!copy) {
        view_show(view, &path, MOUNT_READ, FROM_DEFAULT, need->reason);
        return;
    }
    view_add_file(view, path.real, copy, need->reason);
    view_show_links(view, &path, FROM_DEFAULT, need->reason);
}

/* Returns what follows the first component of `pattern` if that matches, else NULL. */
static const char *match(const char *pattern, const char *entry)
{
    if (*pattern != '*' && *pattern != *entry)
        return NULL;
    if (strchr(pattern, '*'))
        return fnmatch(pattern, entry, 0) == 0 ? "" : NULL;
    const char *rest = starts_with(pattern, entry) ? pattern + strlen(entry) : "-";
    return *rest == '/' || *rest == '\0' ? rest : NULL;
}

static void add_entry(View *view, const char *entry, bool host_network)
{
    if (same(entry, "mtab")) {
        view_add(view, (Mount){.kind = MOUNT_LINK,
                               .target = "/etc/mtab",
                               .source = "/proc/self/mounts",
                               .origin = FROM_DEFAULT,
                               .reason = "the system's tables"});
        return;
    }
    for (const Need *need = needs; need < needs + COUNT(needs); need++) {
        if (need->condition == WITH_HOST_NETWORK && !host_network)
            continue;
        for (const char *const *name = need->names; *name; name++) {
            const char *rest = match(*name, entry);
            if (rest)
                add_name(view, need, *rest ? *name : entry);
        }
    }
}

/* A colon or a line break would start another field or record. */
static const char *field(const char *text, const char *otherwise)
{
    return strpbrk(text, ":\n") ? otherwise : text;
}

static void add_accounts(View *view, const Caller *caller)
{
    const char *name = field(caller->name, "user");
    const char *passwd = arena_printf(
        view->arena, "%s:x:%u:%u:%s:%s:/bin/sh\n%snobody:x:65534:65534:nobody:/:/bin/false\n", name,
        (unsigned)caller->uid, (unsigned)caller->gid, name, field(caller->home, "/tmp"),
        caller->uid == 0 || same(name, "root") ? "" : "root:x:0:0:root:/root:/bin/sh\n");
    const char *group =
        arena_printf(view->arena, "%s:x:%u:\n%snogroup:x:65534:\n", field(caller->group, "user"),
                     (unsigned)caller->gid, same(caller->group, "root") ? "" : "root:x:0:\n");
    view_add_file(view, "/etc/passwd", passwd, "generated: the caller alone");
    view_add_file(view, "/etc/group", group, "generated: the caller alone");
}

static void add_host_names(View *view, bool host_network)
{
    Resolved path;
    const char *known = host_network && resolve_path(view->arena, "/etc/hosts", &path)
                            ? read_small(view, &path)
                            : NULL;
    const char *hosts = "127.0.0.1 localhost\n::1 localhost ip6-localhost\n127.0.0.1 hutch\n";
    view_add_file(view, "/etc/hosts", arena_printf(view->arena, "%s%s", hosts, known ?: ""),
                  "generated");
    view_add_file(view, "/etc/hostname", "hutch\n", "generated");
    view_add_file(view, "/etc/nsswitch.conf", "passwd: files\ngroup: files\nhosts: files dns\n",
                  "generated");
}

void etc_add(View *view, const Caller *caller)
{
    bool host_network = same(policy_text(view->policy, OPT_NET) ?: "none", "host");
    AUTO_DIR DIR *listing = open_listing(AT_FDCWD, "/etc");
    for (const struct dirent *entry; listing && (entry = next_entry(listing));)
        add_entry(view, entry->d_name, host_network);
    add_accounts(view, caller);
    add_host_names(view, host_network);
}
