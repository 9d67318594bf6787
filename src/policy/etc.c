/* The part of /etc that programs need, and the files that stand in for the host's. */
#include <ctype.h>
#include <fcntl.h>

#include "base/io.h"
#include "base/path.h"
#include "base/redact.h"
#include "policy/compile.h"
#include "policy/network/network.h"
#include "policy/toolchain/search.h"
#include "wire/inside_ids.h"

enum {
    /* Up to one page, copying a file costs no more than mounting it. */
    COPY_LIMIT = 4 * 1024,
    /* For a file that must be looked through, or added to. */
    READ_LIMIT = 32 * 1024,
};

typedef enum {
    AS_IT_IS,
    TOO_LARGE_TO_COPY,
    IF_IT_HAS_FOLDERS, /* it is often there with only a README in it */
    WITH_HOST_NETWORK,
    UNLESS_SECRET,         /* settings that may hold a token */
    UNLESS_IT_SETS_SECRET, /* the same for a shell script, which may speak of passwords */
} Treatment;

typedef struct {
    const char *reason;
    Treatment treatment;
    const char *const *names; /* a "*" ends one that stands for all that start so */
} Need;

static const Need needs[] = {
    {"the system's choice of programs", AS_IT_IS, NAMES("alternatives")},
    {"the dynamic linker", AS_IT_IS, NAMES("ld.so.conf", "ld.so.conf.d", "ld-musl-*")},
    {"the dynamic linker", TOO_LARGE_TO_COPY, NAMES("ld.so.cache")},
    {"the system's tables", TOO_LARGE_TO_COPY, NAMES("mime.types", "services")},
    {"certificates", AS_IT_IS,
     NAMES("ssl/certs", "ssl/cert.pem", "ssl/ca-bundle.pem", "ssl/openssl.cnf", "pki/ca-trust",
           "pki/java", "pki/tls/certs", "pki/tls/cert.pem", "pki/tls/openssl.cnf",
           "ca-certificates/extracted", "crypto-policies")},
    {"time zone and locale", AS_IT_IS, NAMES("localtime", "timezone", "locale.conf")},
    {"fonts and documents", AS_IT_IS,
     NAMES("fonts", "papersize", "texmf", "ImageMagick-*", "libreoffice", "groff", "ghostscript",
           "xml", "sgml")},
    {"fonts and documents", TOO_LARGE_TO_COPY, NAMES("manpath.config", "man_db.conf")},
    {"a browser's start-up flags", AS_IT_IS, NAMES("chromium.d")},
    {"terminals", IF_IT_HAS_FOLDERS, NAMES("terminfo")},
    {"the system's name", AS_IT_IS,
     NAMES("os-release", "lsb-release", "debian_version", "redhat-release", "alpine-release")},
    {"the system's tables", AS_IT_IS, NAMES("shells", "protocols")},
    /* Not /etc/profile, which would reset the PATH of a login shell. */
    {"bash's start-up file", UNLESS_IT_SETS_SECRET, NAMES("bash.bashrc", "bashrc")},
    {"a language runtime", AS_IT_IS,
     NAMES("python3.*", "java*", "maven", "php", "php.ini", "php.d", "R", "mono", "dotnet",
           "ocamlfind.conf", "matplotlibrc", "octave", "clang")},
    {"a package manager's settings", UNLESS_SECRET, NAMES("pip.conf", "npmrc", "gemrc")},
    {"--net host", WITH_HOST_NETWORK, NAMES("host.conf", "gai.conf")},
};

static bool holds_secret(const char *text)
{
    return value_is_secret(text) || strcasestr(text, "_auth") || strcasestr(text, "password");
}

/* It looks only at assignments, since this runs on every launch. */
static bool sets_secret(Arena *arena, const char *script)
{
    for (const char *sign = script; (sign = strchr(sign, '=')); sign++) {
        const char *name = sign;
        while (name > script && (isalnum((unsigned char)name[-1]) || name[-1] == '_'))
            name--;
        if (name < sign && (name_is_secret(arena_slice(arena, name, (size_t)(sign - name))) ||
                            value_is_secret(arena_slice(arena, sign, strcspn(sign, "\n")))))
            return true;
    }
    return false;
}

static bool is_checked(const Need *need)
{
    return need->treatment == UNLESS_SECRET || need->treatment == UNLESS_IT_SETS_SECRET;
}

/*
 * Only text that anybody may read is copied: what root can read must not be passed on.
 * Fills in `info` if the file can be opened.
 */
static const char *read_small(View *view, const char *real, off_t limit, struct stat *info)
{
    AUTO_CLOSE int fd = open(real, O_RDONLY | O_NOFOLLOW | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0 || fstat(fd, info) < 0 || !S_ISREG(info->st_mode) || !(info->st_mode & S_IROTH) ||
        info->st_size > limit)
        return NULL;
    char *text = arena_alloc(view->arena, (size_t)info->st_size + 1);
    return text && read(fd, text, (size_t)info->st_size) == info->st_size &&
                   strlen(text) == (size_t)info->st_size
               ? text
               : NULL;
}

/* Debian's start-up file sets PS1 whatever it was, and so would hide that this is a sandbox. */
static const char *keep_given_prompt(Arena *arena, const char *script)
{
    return arena_printf(arena,
                        "given_PS1=${PS1-}; %s\n"
                        "[ \"$given_PS1\" = '\\s-\\v\\$ ' ] || PS1=$given_PS1; unset given_PS1\n",
                        script);
}

static void add_found(View *view, const Need *need, Resolved *path)
{
    if (need->treatment == IF_IT_HAS_FOLDERS && lstat(path->real, &path->info) == 0 &&
        path->info.st_nlink == 2)
        return;
    off_t limit = is_checked(need) ? READ_LIMIT : COPY_LIMIT;
    bool may_copy = !S_ISDIR(path->info.st_mode) && need->treatment != TOO_LARGE_TO_COPY &&
                    path->info.st_size <= limit &&
                    (is_checked(need) || !path_within(path->real, "/usr"));
    const char *copy = may_copy ? read_small(view, path->real, limit, &path->info) : NULL;
    if (is_checked(need) &&
        (!copy ||
         (need->treatment == UNLESS_SECRET ? holds_secret(copy) : sets_secret(view->arena, copy))))
        return;
    if (!copy) {
        view_show(view, path, MOUNT_READ, FROM_DEFAULT, need->reason);
        return;
    }
    if (need->treatment == UNLESS_IT_SETS_SECRET)
        copy = keep_given_prompt(view->arena, copy);
    view_add_file(view, path->real, copy, need->reason);
    view_show_links(view, path, FROM_DEFAULT, need->reason);
}

/* `rest` is what follows the entry's name, if anything. Its type saves looking at it again. */
static void add_name(View *view, const Need *need, const struct dirent *entry, const char *rest)
{
    Resolved path = {.real = path_join(view->arena, "/etc", entry->d_name)};
    bool is_folder = entry->d_type == DT_DIR;
    if (!*rest && (is_folder || entry->d_type == DT_REG)) {
        path.info.st_mode = (is_folder ? S_IFDIR : S_IFREG) | S_IROTH | S_IXOTH;
        add_found(view, need, &path);
        return;
    }
    if (!*rest && !is_checked(need) && system_add_link(view, path.real, need->reason))
        return;
    bool exists =
        is_folder
            ? resolve_below(view->arena, path.real, rest, &path)
            : resolve_path(view->arena, arena_printf(view->arena, "%s%s", path.real, rest), &path);
    if (exists && !view_is_too_broad(view, path.real) && !view_is_steered(view, &path))
        add_found(view, need, &path);
}

/* Returns what follows the first component of `pattern` if that matches, else NULL. */
static const char *match(const char *pattern, const char *name)
{
    while (*name && *pattern == *name) {
        pattern++;
        name++;
    }
    if (*pattern == '*')
        return "";
    return !*name && (*pattern == '/' || *pattern == '\0') ? pattern : NULL;
}

static void add_entry(View *view, const struct dirent *entry, bool host_network)
{
    for (const Need *need = needs; need < needs + COUNT(needs); need++) {
        if (need->treatment == WITH_HOST_NETWORK && !host_network)
            continue;
        for (const char *const *name = need->names; *name; name++) {
            const char *rest = **name == entry->d_name[0] ? match(*name, entry->d_name) : NULL;
            if (rest)
                add_name(view, need, entry, rest);
        }
    }
}

/* A colon or a line break would start another field or record. */
static const char *field(const char *text, const char *otherwise)
{
    return strpbrk(text, ":\n") ? otherwise : text;
}

/* Service accounts have nologin or false, and a program that starts the user's shell needs one. */
static bool is_usable_shell(const View *view, const char *path)
{
    if (!path || *path != '/' || ends_with(path, "/nologin") || ends_with(path, "/false"))
        return false;
    Resolved shell;
    /* The usual case, in one call instead of one for each component. */
    if (same(path_parent(view->arena, path), "/bin") && lstat(path, &shell.info) == 0 &&
        S_ISREG(shell.info.st_mode))
        return true;
    return (is_system(path) || view_shows(view, path)) && resolve_path(view->arena, path, &shell) &&
           S_ISREG(shell.info.st_mode) && (is_system(shell.real) || view_shows(view, shell.real));
}

static const char *choose_shell(const View *view, const Caller *caller)
{
    const char *shells[] = {caller->passwd_shell, view_variable(view, "SHELL")};
    for (size_t i = 0; i < COUNT(shells); i++)
        if (is_usable_shell(view, shells[i]))
            return field(shells[i], "/bin/sh");
    return "/bin/sh";
}

void accounts_add(View *view, const Caller *caller)
{
    const char *name = field(caller->name, "user");
    const char *passwd = arena_printf(
        view->arena, "%s:x:%u:%u:%s:%s:%s\n%snobody:x:65534:65534:nobody:/:/bin/false\n", name,
        (unsigned)caller->uid, (unsigned)caller->gid, name, field(caller->home, "/tmp"),
        choose_shell(view, caller),
        caller->uid == 0 || same(name, "root") ? "" : "root:x:0:0:root:/root:/bin/sh\n");
    const char *group =
        arena_printf(view->arena, "%s:x:%u:\n%snogroup:x:65534:\n", field(caller->group, "user"),
                     (unsigned)caller->gid, same(caller->group, "root") ? "" : "root:x:0:\n");
    view_add_file(view, "/etc/passwd", passwd, "generated: the caller alone");
    view_add_file(view, "/etc/group", group, "generated: the caller alone");
}

void etc_add_generated(View *view)
{
    Resolved path;
    const char *known =
        network_is_host(view->policy) && resolve_path(view->arena, "/etc/hosts", &path)
            ? read_small(view, path.real, READ_LIMIT, &path.info)
            : NULL;
    const char *hosts =
        "127.0.0.1 localhost\n::1 localhost ip6-localhost\n127.0.0.1 " INSIDE_HOST_NAME "\n";
    view_add_file(view, "/etc/hosts", arena_printf(view->arena, "%s%s", hosts, known ?: ""),
                  "generated");
    view_add_file(view, "/etc/hostname", INSIDE_HOST_NAME "\n", "generated");
    view_add(view, (Mount){.kind = MOUNT_LINK,
                           .target = "/etc/mtab",
                           .source = "/proc/self/mounts",
                           .origin = FROM_DEFAULT,
                           .reason = "the system's tables"});
}

void etc_add(View *view)
{
    bool host_network = network_is_host(view->policy);
    AUTO_DIR DIR *listing = open_listing(AT_FDCWD, "/etc");
    for (const struct dirent *entry; listing && (entry = next_entry(listing));)
        add_entry(view, entry, host_network);
    etc_add_generated(view);
    view_add_file(view, "/etc/nsswitch.conf", "passwd: files\ngroup: files\nhosts: files dns\n",
                  "generated");
}
