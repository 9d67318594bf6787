/*
 * Of two rules for an operation, the later wins. Entries are sorted with folders first, so the
 * deepest wins, as among mounts. A rule for one operation beats a wildcard rule in any order, so
 * such rules are written last, where order and specificity agree.
 */
#include "helper/walls/seatbelt/profile.h"

#include <sys/stat.h>

#include "base/path.h"
#include "helper/walls/populate.h"
#include "helper/walls/seatbelt/fixed.h"

#define READ "file-read*"
#define WRITE "file-write* file-link"
#define EXECUTE "process-exec file-map-executable"
#define SOCKETS "network-bind network-inbound network-outbound"

typedef struct {
    SeatbeltProfile *profile;
    const Setup *setup;
    Buf ancestors; /* the rules that come last */
    Buf pins;
    const char *last_shown;
    const char *too_long;
} Writer;

static void add_parameter(SeatbeltProfile *profile, const char *name, const char *value)
{
    vec_push(&profile->parameters, name);
    vec_push(&profile->parameters, value);
}

/* Returns the parameter's name. */
static const char *add_path(Writer *writer, const char *path)
{
    SeatbeltProfile *profile = writer->profile;
    const char *name = arena_printf(&profile->arena, "P%zu", profile->parameters.count / 2);
    if (strlen(path) > SEATBELT_MAX_PATH)
        writer->too_long = path;
    add_parameter(profile, name, path);
    return name;
}

static void add_rule(Buf *out, const char *rule, const char *filter, const char *name)
{
    buf_printf(out, "(%s (%s (param \"%s\")))\n", rule, filter, name);
}

/* Resolving a path looks at each folder on the way. Nothing else in them can be seen. */
static void add_ancestors(Writer *writer, const char *path)
{
    for (const char *end = path; (end = strchr(end + 1, '/'));) {
        const char *folder = arena_slice(&writer->profile->arena, path, (size_t)(end - path));
        if (!path_within(writer->last_shown, folder))
            add_rule(&writer->ancestors, "allow file-read-metadata", "literal",
                     add_path(writer, folder));
    }
    writer->last_shown = path;
}

/* Nothing may be executed from the sandbox's private folders or from the system's settings. */
static bool holds_programs(const Writer *writer, const Mount *mount)
{
    static const char *const settings[] = {"/etc", "/private/etc", "/private/var/db/timezone"};
    for (size_t at = 0; at < COUNT(settings); at++)
        if (path_within(mount->target, settings[at]))
            return false;
    return !is_scratch_folder(mount, writer->setup->scratch);
}

static bool is_socket(const Mount *mount)
{
    struct stat info;
    return !(mount->flags & MOUNT_IS_FOLDER) && lstat(mount->target, &info) == 0 &&
           S_ISSOCK(info.st_mode);
}

static void add_shown(Writer *writer, const Mount *mount, const char *name)
{
    Buf *out = &writer->profile->text;
    add_rule(out, "allow " READ, "subpath", name);
    add_rule(out, holds_programs(writer, mount) ? "allow " EXECUTE : "deny " EXECUTE, "subpath",
             name);
    if (mount->kind == MOUNT_WRITE) {
        add_rule(out, "allow " WRITE " " SOCKETS, "subpath", name);
        /* Otherwise a command could replace it by a link, which the next run would follow. */
        add_rule(&writer->pins, "deny file-write-unlink", "literal", name);
    } else if (mount->flags & MOUNT_GUARD) {
        add_rule(out, "deny " WRITE " " SOCKETS, "subpath", name);
    }
    if (is_socket(mount))
        add_rule(out, "allow network-outbound", "literal", name);
}

static void add_entry(Writer *writer, const Mount *mount)
{
    Buf *out = &writer->profile->text;
    if (mount->kind == MOUNT_HIDE) {
        add_rule(out, "deny " READ " " WRITE " " EXECUTE " " SOCKETS, "subpath",
                 add_path(writer, mount->target));
        return;
    }
    if (mount->kind == MOUNT_PIN) {
        add_rule(&writer->pins, "deny file-write-unlink", "literal",
                 add_path(writer, mount->target));
        return;
    }
    /* The user's terminal could be typed into. Commands have one of their own as their streams. */
    bool is_device = mount->kind == MOUNT_DEVICE && !same(mount->target, "/dev/tty");
    bool is_hosts_link = mount->kind == MOUNT_LINK && mount->flags & MOUNT_ON_HOST;
    if (!mount_shows_host(mount) && !is_device && !is_hosts_link)
        return;
    add_ancestors(writer, mount->target);
    const char *name = add_path(writer, mount->target);
    if (is_hosts_link)
        add_rule(&writer->ancestors, "allow file-read-metadata", "literal", name);
    else if (is_device)
        add_rule(out, "allow " READ " file-write-data file-ioctl", "literal", name);
    else
        add_shown(writer, mount, name);
}

/* A read-only entry takes writing away only if it lies in a writable one. */
static void add_entries(Writer *writer)
{
    const Mount *writable = NULL;
    vec_each (entry, &writer->setup->mounts) {
        Mount mount = *entry;
        if (!writable || !path_within(mount.target, writable->target))
            writable = mount.kind == MOUNT_WRITE ? entry : NULL;
        mount.flags = writable ? mount.flags | MOUNT_GUARD : mount.flags & ~(unsigned)MOUNT_GUARD;
        add_entry(writer, &mount);
    }
}

static void allow_port(Buf *out, int port)
{
    buf_printf(out, "(allow network-outbound (remote tcp \"localhost:%d\"))\n", port);
}

static void add_network(Buf *out, const Setup *setup, int proxy_port)
{
    if (setup->traits.host_network)
        buf_puts(out, seatbelt_host_network);
    if (!proxy_port)
        return;
    buf_puts(out, "\n; The proxy, and the ports of the host that the rules name\n");
    allow_port(out, proxy_port);
    int previous = 0;
    int port = 0;
    for (size_t at = 0; at + sizeof port <= setup->host_ports.size; at += sizeof port) {
        memcpy(&port, setup->host_ports.data + at, sizeof port);
        if (port != previous)
            allow_port(out, port);
        previous = port;
    }
}

const char *seatbelt_badge(const Setup *setup, Arena *arena)
{
    return arena_printf(arena, "sandbox.%s", path_name(setup->scratch));
}

static void add_section(Buf *out, const char *title, Buf *rules)
{
    buf_printf(out, "\n; %s\n%s", title, buf_text(rules));
    out->failed |= rules->failed;
    buf_free(rules);
}

static int check_size(const Writer *writer, Error *err)
{
    if (writer->too_long) {
        fail(err, "unenforceable", "Seatbelt takes no path of more than %d bytes, such as %.200s",
             SEATBELT_MAX_PATH, writer->too_long);
        return with_fix(err, "name a folder above it");
    }
    if (writer->profile->parameters.count / 2 > SEATBELT_MAX_PATHS) {
        fail(err, "unenforceable", "the rules need more than %d paths in a Seatbelt profile",
             SEATBELT_MAX_PATHS);
        return with_fix(err, "name fewer and wider paths");
    }
    return 0;
}

int seatbelt_profile(const Setup *setup, int proxy_port, SeatbeltProfile *profile, Error *err)
{
    *profile = (SeatbeltProfile){0};
    Writer writer = {profile, setup, .last_shown = "/"};
    Buf *out = &profile->text;
    buf_puts(out, seatbelt_opening);
    buf_puts(out, "\n; By this, hutch knows the sandbox's processes.\n");
    add_parameter(profile, "BADGE", seatbelt_badge(setup, &profile->arena));
    add_rule(out, "allow mach-lookup", "global-name", "BADGE");
    buf_puts(out, "\n; Files: the later rule wins\n");
    add_entries(&writer);
    add_network(out, setup, proxy_port);
    add_section(out, "The folders and links on the way to those", &writer.ancestors);
    add_section(out, "What cannot be renamed or removed", &writer.pins);
    buf_puts(out, seatbelt_closing);
    if (!vec_push(&profile->parameters, NULL) || out->failed || profile->arena.failed)
        return fail_memory(err);
    return check_size(&writer, err);
}

void seatbelt_profile_free(SeatbeltProfile *profile)
{
    buf_free(&profile->text);
    vec_free(&profile->parameters);
    arena_free(&profile->arena);
}
