#include "cli/apparmor.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>

#include "backend/diagnose.h"
#include "base/hash.h"
#include "base/io.h"
#include "base/path.h"
#include "cli/cli.h"
#include "os/process.h"
#include "os/spawn.h"

#define PROFILES "/etc/apparmor.d"

/* The real paths of one installation's programs that make user namespaces; hutch-init is first. */
typedef struct {
    Arena arena;
    Strings paths;
    const char *init;
} Programs;

static void programs_free(Programs *programs)
{
    vec_free(&programs->paths);
    arena_free(&programs->arena);
}

/* In a profile a path is a pattern, and must not be able to match more or to add a rule. */
static bool is_literal(const char *path)
{
    for (const char *at = path; *at; at++)
        if ((unsigned char)*at < ' ' || strchr("\"\\*?[]{}^@#\x7f", *at))
            return false;
    return true;
}

static int add_program(Programs *programs, const char *path, Error *err)
{
    AUTO_FREE char *real = realpath(path, NULL);
    if (!real)
        return fail_errno(err, "resolve %s", path);
    if (!is_literal(real)) {
        fail(err, "installation", "the path %s has characters that AppArmor gives a meaning", real);
        return with_fix(err, "install hutch under a plain path: sudo make install");
    }
    const char *kept = arena_copy(&programs->arena, real);
    programs->init = programs->init ?: kept;
    if (!strings_contain(&programs->paths, kept))
        vec_push(&programs->paths, kept);
    return programs->paths.failed || programs->arena.failed ? fail_memory(err) : 0;
}

/*
 * A wheel has the command twice: beside hutch-init, where the library finds it, and in the bin
 * folder of a prefix or of `pip install --target`. Either one installs the profiles of both.
 */
static int add_wheels_commands(Programs *programs, Error *err)
{
    static const char *const places[] = {"../../../../../bin/hutch", "../../bin/hutch"};
    Arena *arena = &programs->arena;
    const char *folder = path_parent(arena, programs->init);
    const char *command = path_join(arena, folder, PROGRAM_COMMAND);
    struct stat ours;
    struct stat copy;
    if (!ends_with(folder, "/hutch/_bin") || stat(command, &ours) < 0)
        return 0;
    if (add_program(programs, command, err) < 0)
        return -1;
    for (size_t i = 0; i < COUNT(places); i++) {
        const char *path = path_join(arena, folder, places[i]);
        if (stat(path, &copy) == 0 && copy.st_size == ours.st_size)
            return add_program(programs, path, err);
    }
    return 0;
}

/*
 * hutch-init makes the sandboxes' namespaces, and the warm launcher inherits its profile. The
 * command and hutch-image enter one to work on an image's files. The other programs start these.
 */
static int find_programs(Programs *programs, Error *err)
{
    static const Program names[] = {PROGRAM_INIT, PROGRAM_COMMAND, PROGRAM_IMAGE};
    for (size_t i = 0; i < COUNT(names); i++) {
        const char *path = program_path(names[i], err);
        if (!path || add_program(programs, path, err) < 0)
            return -1;
    }
    return add_wheels_commands(programs, err);
}

/*
 * A profile replaces any other of its name, so the name comes from the path. If two profiles name
 * one path AppArmor applies neither, so a path that is stored under the name "hutch" keeps it.
 */
static const char *profile_name(Arena *arena, const char *path)
{
    AUTO_BUF Buf stored = {0};
    if (read_file_at(AT_FDCWD, PROFILES "/hutch", &stored, MIB) == 0 &&
        strstr(buf_text(&stored), arena_printf(arena, "\nprofile hutch \"%s\" ", path)))
        return "hutch";
    return arena_printf(arena, "hutch-%016" PRIx64, hash_add(0, path, strlen(path)));
}

static int write_profiles(Buf *out, Programs *programs, Error *err)
{
    buf_puts(out, "# Lets one installation of hutch make user namespaces. To take that back, run\n"
                  "# `apparmor_parser --remove` on this file, and delete it.\n"
                  "abi <abi/4.0>,\n"
                  "include <tunables/global>\n");
    vec_each (path, &programs->paths)
        buf_printf(out,
                   "\nprofile %s \"%s\" flags=(unconfined) {\n"
                   "  userns,\n"
                   "  include if exists <local/hutch>\n"
                   "}\n",
                   profile_name(&programs->arena, *path), *path);
    return out->failed || programs->arena.failed ? fail_memory(err) : 0;
}

int apparmor_profile(Buf *out, Error *err)
{
    CLEANUP(programs_free) Programs programs = {0};
    return find_programs(&programs, err) < 0 ? -1 : write_profiles(out, &programs, err);
}

static void warn_if_replaceable(Programs *programs)
{
    struct stat info;
    vec_each (path, &programs->paths) {
        for (const char *at = *path; strlen(at) > 1; at = path_parent(&programs->arena, at)) {
            if (stat(at, &info) == 0 && info.st_uid != 0) {
                print_note("%s is not root's, so its owner can give any program this right", at);
                return;
            }
        }
    }
}

static int load(const char *profile, Error *err)
{
    static const char *const places[] = {"/usr/sbin/apparmor_parser", "/sbin/apparmor_parser"};
    const char *parser = places[access(places[0], X_OK) < 0];
    const char *argv[] = {"apparmor_parser", "--replace", "--skip-cache", profile, NULL};
    pid_t pid = spawn_path(parser, argv, NULL, (int[]){-1, STDERR_FILENO, STDERR_FILENO}, 3, err);
    if (pid < 0)
        return with_fix(err, "install the package apparmor");
    if (process_reap(pid) == 0)
        return 0;
    fail(err, "installation", "AppArmor did not take the profile, so it was not installed");
    return with_fix(err, "it is for AppArmor 4; older ones do not restrict user namespaces");
}

/* The text is stored only once it has loaded, since one that does not would fail at every boot. */
static int load_and_store(const Buf *text, const char *draft, const char *stored, Error *err)
{
    AUTO_CLOSE int fd = open(draft, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0644);
    if (fd < 0) {
        fail_errno_as(err, "installation", "write %s", stored);
        AUTO_BUF Buf command = {0};
        return with_fix(err, "%s",
                        err->errnum == ENOENT ? "none is needed: this host has no AppArmor"
                                              : apparmor_fix(&command));
    }
    /* Whatever root's umask, users must be able to read it, to print the same names. */
    int result = fchmod(fd, 0644) < 0 || write_all(fd, text->data, text->size) < 0 || fsync(fd) < 0
                     ? fail_errno(err, "write %s", stored)
                     : load(draft, err);
    if (result == 0 && rename(draft, stored) < 0)
        result = fail_errno(err, "write %s", stored);
    if (result < 0)
        unlink(draft);
    return result;
}

int apparmor_install(Error *err)
{
    CLEANUP(programs_free) Programs programs = {0};
    AUTO_BUF Buf text = {0};
    if (find_programs(&programs, err) < 0 || write_profiles(&text, &programs, err) < 0)
        return -1;
    Arena *arena = &programs.arena;
    const char *name = profile_name(arena, programs.init);
    const char *stored = arena_printf(arena, PROFILES "/%s", name);
    /* AppArmor passes over names that start with a dot. */
    const char *draft = arena_printf(arena, PROFILES "/.%s.new", name);
    if (arena->failed)
        return fail_memory(err);
    if (load_and_store(&text, draft, stored, err) < 0)
        return -1;
    print_note("installed %s", stored);
    warn_if_replaceable(&programs);
    return 0;
}
