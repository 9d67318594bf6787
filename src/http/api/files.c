/* A workspace's files. The work is done inside its walls, so a path means what it does there. */
#include "workspace/files.h"

#include <limits.h>

#include "http/api/api.h"
#include "http/served.h"

enum {
    PIECE_SIZE = 64 * KIB
};

typedef struct {
    Sandbox *workspace;
    const char *path;
} Target;

static void target_close(Target *target)
{
    sandbox_close(target->workspace);
}

#define AUTO_TARGET CLEANUP(target_close)

static int target_open(Target *target, HttpCall *call, Error *err)
{
    target->path = call_query(call, "path");
    if (!target->path || !*target->path || strlen(target->path) >= PATH_MAX)
        return fail(err, "bad_request", "the query needs a path of 1 to %d bytes", PATH_MAX - 1);
    target->workspace = served_sandbox(call, err);
    return target->workspace ? 0 : -1;
}

/* Sets `bit` in `flags` if the parameter has that value. */
static int read_switch(const HttpCall *call, const char *name, const char *value, unsigned bit,
                       unsigned *flags, Error *err)
{
    const char *given = call_query(call, name);
    if (given && !same(given, "true") && !same(given, "false"))
        return fail(err, "bad_request", "%s must be true or false", name);
    *flags |= given && same(given, value) ? bit : 0;
    return 0;
}

int api_send_file(HttpCall *call, Sandbox *workspace, const char *path, Error *err)
{
    AUTO_FILE File *file = file_open(workspace, path, 0, err);
    char data[PIECE_SIZE];
    ssize_t count = file ? file_read(file, data, sizeof data, err) : -1;
    if (count < 0)
        return -1;
    call_begin_stream(call, "application/octet-stream");
    for (; count > 0; count = file_read(file, data, sizeof data, err))
        if (call_stream(call, data, (size_t)count, err) < 0)
            return -1;
    return (int)count;
}

int api_read_file(HttpCall *call, Error *err)
{
    AUTO_TARGET Target target = {0};
    return target_open(&target, call, err)
               ?: api_send_file(call, target.workspace, target.path, err);
}

int api_write_file(HttpCall *call, Error *err)
{
    const char *mode = call_query(call, "mode");
    if (mode && (strlen(mode) != 3 || strspn(mode, "01234567") != 3))
        return fail(err, "bad_request", "mode must be three octal digits, such as 755");
    AUTO_TARGET Target target = {0};
    if (target_open(&target, call, err) < 0)
        return -1;
    AUTO_FILE File *file =
        file_create(target.workspace, target.path, mode ? (int)strtol(mode, NULL, 8) : -1, err);
    if (!file)
        return -1;
    AUTO_BUF Buf piece = {0};
    ssize_t count;
    while ((count = call_read(call, &piece, err)) > 0)
        if (file_write(file, piece.data, piece.size, err) < 0)
            return -1;
    return count < 0 || file_commit(file, err) < 0 ? -1 : call_reply_nothing(call);
}

int api_delete_file(HttpCall *call, Error *err)
{
    unsigned flags = 0;
    AUTO_TARGET Target target = {0};
    if (read_switch(call, "recursive", "true", HUTCH_RECURSIVE, &flags, err) < 0 ||
        target_open(&target, call, err) < 0 ||
        file_remove(target.workspace, target.path, flags, err) < 0)
        return -1;
    return call_reply_nothing(call);
}

int api_stat_file(HttpCall *call, Error *err)
{
    unsigned flags = 0;
    AUTO_TARGET Target target = {0};
    if (read_switch(call, "follow", "false", HUTCH_NO_FOLLOW, &flags, err) < 0 ||
        target_open(&target, call, err) < 0)
        return -1;
    json_t *entry = file_stat(target.workspace, target.path, flags, err);
    return entry ? call_reply_json(call, 200, entry, err) : -1;
}

int api_list_folder(HttpCall *call, Error *err)
{
    AUTO_TARGET Target target = {0};
    if (target_open(&target, call, err) < 0)
        return -1;
    json_t *entries = file_list(target.workspace, target.path, err);
    return entries ? call_reply_json(call, 200, json_pack("{so}", "entries", entries), err) : -1;
}

int api_make_folder(HttpCall *call, Error *err)
{
    AUTO_TARGET Target target = {0};
    if (target_open(&target, call, err) < 0 ||
        file_make_folder(target.workspace, target.path, err) < 0)
        return -1;
    return call_reply_nothing(call);
}
