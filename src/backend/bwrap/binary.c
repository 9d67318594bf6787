#include "backend/bwrap/binary.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/io.h"
#include "base/path.h"
#include "os/process.h"
#include "os/spawn.h"
#include "os/thread.h"
#include "os/wakeup.h"

enum {
    PATIENCE_S = 15 /* for a question that takes milliseconds */
};

/* PATH is not searched: a sandbox, now or earlier, may have written a folder on it. */
static const char *const usual_places[] = {
    "/usr/bin/bwrap",
    "/bin/bwrap",
    "/usr/local/bin/bwrap",
    "/run/wrappers/bin/bwrap",
    "/run/current-system/sw/bin/bwrap",
};

int open_init_program(Error *err)
{
    const char *path = program_path(PROGRAM_INIT, err);
    int fd = path ? open(path, O_PATH | O_CLOEXEC) : -1;
    return path && fd < 0 ? fail_errno(err, "open %s", path) : fd;
}

int open_bytes(const char *data, size_t size, Error *err)
{
    AUTO_CLOSE int fd = memfd_create("hutch", MFD_CLOEXEC);
    if (fd < 0 || write_all(fd, data, size) < 0 || lseek(fd, 0, SEEK_SET) < 0)
        return fail_errno(err, "make a file in memory");
    return take_fd(&fd);
}

int bubblewrap_try(const Bubblewrap *bwrap, const char *const *argv, Buf *output, Error *err)
{
    AUTO_CLOSE int printed = open_bytes("", 0, err);
    AUTO_CLOSE int program = printed < 0 ? -1 : open_init_program(err);
    int fds[] = {-1, printed, printed, -1, [BWRAP_PROGRAM_FD] = program};
    pid_t pid = program < 0 ? -1 : spawn_path(bwrap->path, argv, NULL, fds, COUNT(fds), err);
    if (pid < 0)
        return -1;
    AUTO_CLOSE int watch = process_watch(pid);
    bool hangs = watch >= 0 && !wait_readable(watch, -1, PATIENCE_S * 1000);
    if (hangs)
        kill(-pid, SIGKILL);
    int status = process_reap(pid);
    if (hangs)
        return fail(err, "timeout", "%s has not answered in %d s", bwrap->path, PATIENCE_S);
    if (status < 0 || lseek(printed, 0, SEEK_SET) < 0 || read_all(printed, output, MIB) < 0)
        return fail_errno(err, "hear from %s", bwrap->path);
    return status;
}

static int locate(Bubblewrap *bwrap, Error *err)
{
    const char *named = getenv("HUTCH_BWRAP");
    if (named && *named) {
        errno = EINVAL;
        if (*named != '/' || !realpath(named, bwrap->path))
            return fail_errno_as(err, "policy", "use HUTCH_BWRAP=%s", named);
        return 0;
    }
    for (size_t i = 0; i < COUNT(usual_places); i++)
        if (access(usual_places[i], X_OK) == 0 && realpath(usual_places[i], bwrap->path))
            return 0;
    fail(err, "bwrap", "bubblewrap is not installed");
    return with_fix(err, "install the package bubblewrap, or set HUTCH_BWRAP to its full path");
}

static int refuse_writable(const Bubblewrap *bwrap, const Plan *plan, Error *err)
{
    for (size_t i = 0; plan && i < plan->mounts.count; i++) {
        const Mount *mount = &plan->mounts.items[i];
        if (mount->kind == MOUNT_WRITE && path_within(bwrap->path, mount->source)) {
            fail(err, "bwrap", "%s lies where the sandbox could replace it", bwrap->path);
            return with_fix(err, "use a bubblewrap outside %s", mount->source);
        }
    }
    return 0;
}

static int read_features(Bubblewrap *bwrap, Error *err)
{
    AUTO_BUF Buf version = {0};
    AUTO_BUF Buf help = {0};
    if (bubblewrap_try(bwrap, (const char *[]){"bwrap", "--version", NULL}, &version, err) < 0 ||
        bubblewrap_try(bwrap, (const char *[]){"bwrap", "--help", NULL}, &help, err) < 0)
        return -1;
    if (!strstr(buf_text(&help), "--as-pid-1")) {
        fail(err, "bwrap", "%s is too old, or is not bubblewrap: it lacks --as-pid-1", bwrap->path);
        return with_fix(err, "install bubblewrap 0.5 or later");
    }
    bwrap->has_size = strstr(buf_text(&help), "--size ");
    bwrap->has_perms = strstr(buf_text(&help), "--perms ");
    struct stat info;
    bwrap->has_overlay = strstr(buf_text(&help), "--overlay-src ") &&
                         stat(bwrap->path, &info) == 0 && !(info.st_mode & S_ISUID);
    const char *text = version.size ? buf_text(&version) : "bubblewrap";
    snprintf(bwrap->version, sizeof bwrap->version, "%.*s", (int)strcspn(text, "\n"), text);
    return 0;
}

const Bubblewrap *bubblewrap_find(const Plan *plan, Error *err)
{
    static ForkSafeLock lock;
    static Bubblewrap found;
    lock_take(&lock);
    bool is_known = found.version[0];
    bool is_fit = (is_known || locate(&found, err) == 0) &&
                  refuse_writable(&found, plan, err) == 0 &&
                  (is_known || read_features(&found, err) == 0);
    lock_give(&lock);
    return is_fit ? &found : NULL;
}
