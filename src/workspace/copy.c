/* The host's end of copying a tree in or out. What arrives from inside is not trusted. */
#include <fcntl.h>
#include <sys/stat.h>

#include "base/path.h"
#include "helper/builtin/transfer.h"
#include "os/nofollow.h"
#include "workspace/builtin_call.h"
#include "workspace/files.h"
#include "workspace/sources.h"
#include "workspace/workspace.h"

/* A path of the host's, without links. For a workspace, none that it could have made is followed.
 */
static const char *resolve(Sandbox *sandbox, const char *path, Arena *arena, Error *err)
{
    if (!*path) {
        fail(err, "usage", "the path on the host is empty");
        return NULL;
    }
    AUTO_STORE Store *store = workspace_store(sandbox, err);
    if (!store && !same(err->code, "usage"))
        return NULL;
    return sources_resolve(store, path, FOLLOW_NONE, arena, err);
}

static int open_place(const char *folder, Error *err)
{
    int fd = open_nofollow(folder, O_FOLDER);
    return fd < 0 ? fail_errno_as(err, "file", "open %s", folder) : fd;
}

/* A failure of our own end is named by the host's path; a broken stream is the other's to explain.
 */
static int finish(BuiltinCall *builtin, int outcome, const Transfer *transfer,
                  const char *host_path, Error *err)
{
    int cause = outcome < 0 ? errno : 0;
    int finished = builtin_call_finish(builtin, cause, err);
    if (!cause || cause == EPIPE || cause == ECONNRESET || cause == EAGAIN)
        return finished;
    if (cause == ENODEV)
        return fail(err, "file", "%s%s is neither a regular file nor a folder", host_path,
                    buf_text(&transfer->place));
    errno = cause;
    return fail_errno_as(err, "file", "copy %s%s", host_path, buf_text(&transfer->place));
}

int file_copy_in(Sandbox *sandbox, const char *host_path, const char *path, Error *err)
{
    AUTO_ARENA Arena arena = {0};
    const char *real = resolve(sandbox, host_path, &arena, err);
    if (!real)
        return -1;
    if (access(real, F_OK) < 0)
        return fail_errno_as(err, "file", "copy %s", host_path);
    AUTO_CLOSE int parent = open_place(path_parent(&arena, real), err);
    if (parent < 0)
        return -1;

    AUTO_BUILTIN_CALL BuiltinCall builtin = BUILTIN_CALL;
    const char *argv[] = {"tree.write", path, transfer_name(&arena, host_path), NULL};
    if (builtin_call_start(&builtin, sandbox, argv, "copy to", path, err) < 0)
        return -1;
    AUTO_TRANSFER Transfer transfer = {builtin.socket};
    int outcome = transfer_send(&transfer, parent, *path_name(real) ? path_name(real) : ".");
    if (finish(&builtin, outcome, &transfer, real, err) == 0)
        return 0;
    if (err->errnum == EBUSY)
        return with_fix(err, "a file that is a mount of its own cannot be replaced; write into it: "
                             "hutch cp - NAME:PATH <FILE");
    return -1;
}

int file_copy_out(Sandbox *sandbox, const char *path, const char *host_path, Error *err)
{
    AUTO_ARENA Arena arena = {0};
    const char *real = resolve(sandbox, host_path, &arena, err);
    if (!real)
        return -1;
    struct stat info;
    bool into = ends_with(host_path, "/") || (stat(real, &info) == 0 && S_ISDIR(info.st_mode));
    const char *folder = into ? real : path_parent(&arena, real);
    const char *name = into ? transfer_name(&arena, path) : path_name(real);
    AUTO_CLOSE int parent = open_place(folder, err);
    if (parent < 0)
        return -1;

    AUTO_BUILTIN_CALL BuiltinCall builtin = BUILTIN_CALL;
    if (builtin_call_start(&builtin, sandbox, (const char *[]){"tree.read", path, NULL}, "copy",
                           path, err) < 0)
        return -1;
    AUTO_TRANSFER Transfer transfer = {builtin.socket};
    int outcome = transfer_receive(&transfer, parent, name);
    int cause = errno;
    const char *copy = path_join(&arena, folder, name);
    errno = cause;
    return finish(&builtin, outcome, &transfer, copy, err);
}
