#include "cli/apparmor.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/io.h"
#include "base/path.h"
#include "cli/cli.h"
#include "os/process.h"
#include "os/spawn.h"

static const char stored[] = "/etc/apparmor.d/hutch";
/* AppArmor passes over names that start with a dot. */
static const char draft[] = "/etc/apparmor.d/.hutch.new";

static int find_init(char path[PATH_MAX], Error *err)
{
    const char *found = program_path(PROGRAM_INIT, err);
    if (!found)
        return -1;
    return realpath(found, path) ? 0 : fail_errno(err, "resolve %s", found);
}

/* In a profile a path is a pattern, and must not be able to match more or to add a rule. */
static bool is_literal(const char *path)
{
    for (const char *at = path; *at; at++)
        if ((unsigned char)*at < ' ' || strchr("\"\\*?[]{}^@#\x7f", *at))
            return false;
    return true;
}

int apparmor_profile(Buf *out, Error *err)
{
    char path[PATH_MAX];
    if (find_init(path, err) < 0)
        return -1;
    if (!is_literal(path)) {
        fail(err, "installation", "the path %s has characters that AppArmor gives a meaning", path);
        return with_fix(err, "install hutch under a plain path: sudo make install");
    }
    buf_printf(out,
               "# Lets hutch make the user namespace that its sandboxes stand in.\n"
               "abi <abi/4.0>,\n"
               "include <tunables/global>\n\n"
               "profile hutch \"%s\" flags=(unconfined) {\n"
               "  userns,\n"
               "  include if exists <local/hutch>\n"
               "}\n",
               path);
    return 0;
}

static void warn_if_replaceable(Error *err)
{
    char path[PATH_MAX];
    AUTO_ARENA Arena arena = {0};
    struct stat info;
    for (const char *at = find_init(path, err) < 0 ? "/" : path; !same(at, "/");
         at = path_parent(&arena, at)) {
        if (stat(at, &info) == 0 && info.st_uid != 0) {
            print_note("%s is not root's, so its owner can give any program this right", at);
            return;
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

int apparmor_install(Error *err)
{
    AUTO_BUF Buf profile = {0};
    if (apparmor_profile(&profile, err) < 0)
        return -1;
    if (profile.failed)
        return fail_memory(err);
    AUTO_CLOSE int fd = open(draft, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0644);
    if (fd < 0) {
        fail_errno_as(err, "installation", "write %s", stored);
        return with_fix(err, "%s",
                        err->errnum == ENOENT ? "none is needed: this host has no AppArmor"
                                              : "run this with sudo");
    }
    int result = write_all(fd, profile.data, profile.size) < 0 || fsync(fd) < 0
                     ? fail_errno(err, "write %s", stored)
                     : load(draft, err);
    if (result == 0 && rename(draft, stored) < 0)
        result = fail_errno(err, "write %s", stored);
    if (result < 0) {
        unlink(draft);
        return -1;
    }
    print_note("installed %s", stored);
    warn_if_replaceable(err);
    return 0;
}
