#include "os/subids.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/arena.h"
#include "base/io.h"
#include "os/accounts.h"
#include "os/process.h"
#include "os/spawn.h"

/* They are setuid, so they are never looked for on PATH. The second folder is NixOS's. */
static const char *const mappers[][2] = {
    {"/usr/bin/newuidmap", "/usr/bin/newgidmap"},
    {"/run/wrappers/bin/newuidmap", "/run/wrappers/bin/newgidmap"},
};

static const char *const *find_mappers(void)
{
    for (size_t i = 0; i < COUNT(mappers); i++)
        if (access(mappers[i][0], X_OK) == 0)
            return mappers[i];
    return NULL;
}

static bool names_user(const char *owner, size_t length, const char *name, uid_t uid)
{
    if (length > 0 && strspn(owner, "0123456789") == length)
        return strtoull(owner, NULL, 10) == uid;
    return length == strlen(name) && strncmp(owner, name, length) == 0;
}

uint32_t subids_parse(const char *text, const char *name, uid_t uid)
{
    for (const char *line = text; *line; line += strcspn(line, "\n"), line += *line == '\n') {
        size_t length = strcspn(line, ":\n");
        if (line[length] != ':' || !names_user(line, length, name, uid))
            continue;
        char *rest = NULL;
        uint64_t first = strtoull(line + length + 1, &rest, 10);
        uint64_t count = *rest == ':' ? strtoull(rest + 1, NULL, 10) : 0;
        if (first > 0 && first < UINT32_MAX - IMAGE_ID_COUNT && count >= IMAGE_ID_COUNT - 1)
            return (uint32_t)first;
    }
    return 0;
}

static uint32_t range_in(const char *path, const char *name)
{
    AUTO_BUF Buf text = {0};
    return read_file_at(AT_FDCWD, path, &text, 16 * MIB) < 0
               ? 0
               : subids_parse(buf_text(&text), name, geteuid());
}

bool subids_find(Subids *out)
{
    if (root_kind() == ROOT_OF_MACHINE) {
        *out = (Subids){1, 1};
        return true;
    }
    char record[16 * KIB];
    struct passwd user;
    *out = (Subids){0};
    if (find_mappers() && account_find_user(geteuid(), &user, record, sizeof record) &&
        (out->uid = range_in("/etc/subuid", user.pw_name)))
        out->gid = range_in("/etc/subgid", user.pw_name);
    if (!out->gid)
        out->uid = 0;
    return out->uid;
}

static pid_t start_mapper(const char *path, pid_t pid, uint32_t own, uint32_t first, bool as_image)
{
    AUTO_ARENA Arena arena = {0};
    const char *own_text = arena_printf(&arena, "%u", own);
    const char *first_text = arena_printf(&arena, "%u", first);
    const char *argv[] = {path,
                          arena_printf(&arena, "%d", pid),
                          as_image ? "0" : own_text,
                          own_text,
                          "1",
                          as_image ? "1" : first_text,
                          first_text,
                          arena_printf(&arena, "%d", IMAGE_ID_COUNT - 1),
                          NULL};
    Error ignored;
    return arena.failed ? -1 : spawn_path(path, argv, NULL, (int[]){-1, -1, -1}, 3, &ignored);
}

void subids_map_begin(Mapping *mapping, pid_t pid, Subids ids, bool as_image)
{
    const char *const *paths = find_mappers() ?: mappers[0];
    mapping->programs[0] = start_mapper(paths[0], pid, geteuid(), ids.uid, as_image);
    mapping->programs[1] = start_mapper(paths[1], pid, getegid(), ids.gid, as_image);
}

int subids_map_finish(Mapping *mapping, Error *err)
{
    bool failed = false;
    for (size_t i = 0; i < COUNT(mapping->programs); i++) {
        pid_t pid = mapping->programs[i];
        int status = 0;
        /* If the application has reaped it, a missing map makes the next step fail. */
        if (pid > 0)
            best_effort(TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)));
        failed |= pid < 0 || status != 0;
    }
    *mapping = (Mapping){0};
    if (!failed)
        return 0;
    fail(err, "subids", "newuidmap has refused your subordinate ids");
    return with_fix(err, "check /etc/subuid and /etc/subgid, and that hutch does not run with "
                         "no_new_privs or under another primary group");
}

static int enter_alone(Error *err)
{
    AUTO_ARENA Arena arena = {0};
    const char *uids = arena_printf(&arena, "%u %u 1", geteuid(), geteuid());
    const char *gids = arena_printf(&arena, "%u %u 1", getegid(), getegid());
    if (unshare(CLONE_NEWUSER) < 0 || write_text_at(AT_FDCWD, "/proc/self/uid_map", uids) < 0 ||
        write_text_at(AT_FDCWD, "/proc/self/setgroups", "deny") < 0 ||
        write_text_at(AT_FDCWD, "/proc/self/gid_map", gids) < 0)
        return fail_errno_as(err, "user_namespace", "create a user namespace");
    return 0;
}

/* The maps must be written from outside, so a child makes the namespace and we join it. */
static int enter_with(Subids ids, Error *err)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return fail_errno(err, "make a pipe");
    AUTO_CLOSE int hold = ends[1];
    AUTO_CLOSE int held = ends[0];
    pid_t child = (pid_t)syscall(SYS_clone, CLONE_NEWUSER | SIGCHLD, 0, 0, 0, 0);
    if (child == 0) {
        close(hold);
        _exit(read(held, &(char){0}, 1) < 0);
    }
    if (child < 0)
        return fail_errno_as(err, "user_namespace", "create a user namespace");
    Mapping mapping;
    subids_map_begin(&mapping, child, ids, false);
    int status = subids_map_finish(&mapping, err);
    AUTO_CLOSE int watch = process_watch(child);
    if (status == 0 && setns(watch, CLONE_NEWUSER) < 0)
        status = fail_errno_as(err, "user_namespace", "enter a user namespace");
    close_fd(&hold);
    process_reap(child);
    return status;
}

static bool has_entered;

int subids_enter(Error *err)
{
    Subids ids;
    has_entered = root_kind() == ROOT_OF_MACHINE ||
                  (subids_find(&ids) && enter_with(ids, err) == 0) || enter_alone(err) == 0;
    return has_entered ? 0 : -1;
}

bool subids_entered(void)
{
    return has_entered;
}
