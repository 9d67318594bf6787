#include "workspace/files.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/io.h"
#include "base/pack.h"
#include "wire/stream.h"
#include "workspace/builtin_call.h"

enum {
    MAX_LISTING = 64 * MIB
};

struct hutch_file {
    BuiltinCall builtin;
    bool writing;
    bool ended;
    int outcome; /* once it has ended */
    Error error;
};

static int end_file(File *file, int our_errno, Error *err)
{
    if (!file->ended)
        file->outcome = builtin_call_finish(&file->builtin, our_errno, &file->error);
    file->ended = true;
    if (file->outcome < 0)
        *err = file->error;
    return file->outcome;
}

void hutch_file_close(hutch_file *file)
{
    if (!file)
        return;
    /* A writer may have a temporary file to remove. */
    Error ignored;
    if (file->writing && file->builtin.process)
        end_file(file, ECANCELED, &ignored);
    builtin_call_drop(&file->builtin);
    free(file);
}

/* The command sends one byte once it has the file open. */
static File *begin_file(Sandbox *sandbox, const char *const *argv, bool writing, Error *err)
{
    AUTO_FILE File *file = allocate(sizeof *file, err);
    if (!file)
        return NULL;
    *file = (File){.builtin = BUILTIN_CALL, .writing = writing};
    if (builtin_call_start(&file->builtin, sandbox, argv, writing ? "write" : "read", argv[1],
                           err) < 0)
        return NULL;
    char ready;
    if (stream_read(file->builtin.socket, &ready, 1) < 0) {
        end_file(file, errno, err);
        return NULL;
    }
    return TAKE(file);
}

File *file_open(Sandbox *sandbox, const char *path, uint64_t offset, Error *err)
{
    char from[24];
    snprintf(from, sizeof from, "%" PRIu64, offset);
    return begin_file(sandbox, (const char *[]){"file.read", path, from, NULL}, false, err);
}

File *file_create(Sandbox *sandbox, const char *path, int mode, Error *err)
{
    if (mode < -1 || mode > 0777) {
        fail(err, "usage", "a file's mode must be -1, or between 0 and 0777");
        return NULL;
    }
    char number[16];
    snprintf(number, sizeof number, "%d", mode);
    return begin_file(sandbox, (const char *[]){"file.write", path, number, NULL}, true, err);
}

ssize_t file_read(File *file, void *data, size_t size, Error *err)
{
    if (file->writing)
        return fail(err, "usage", "the file is open for writing");
    if (size == 0)
        return 0;
    ssize_t count = 0;
    while (!file->ended && (count = read(file->builtin.socket, data, size)) < 0 && errno == EINTR)
        continue;
    return count > 0 ? count : end_file(file, count < 0 ? errno : 0, err);
}

static int check_writable(File *file, Error *err)
{
    if (!file->writing)
        return fail(err, "usage", "the file is open for reading");
    if (file->ended && end_file(file, 0, err) == 0)
        return fail(err, "usage", "the file has been committed already");
    return file->ended ? -1 : 0;
}

int file_write(File *file, const void *data, size_t size, Error *err)
{
    if (check_writable(file, err) < 0)
        return -1;
    return stream_send_data(file->builtin.socket, data, size) < 0 ? end_file(file, errno, err) : 0;
}

int file_commit(File *file, Error *err)
{
    if (check_writable(file, err) < 0)
        return -1;
    return end_file(file, stream_send_end(file->builtin.socket) < 0 ? errno : 0, err);
}

int file_load(Sandbox *sandbox, const char *path, Buf *out, size_t limit, Error *err)
{
    AUTO_FILE File *file = file_open(sandbox, path, 0, err);
    if (!file)
        return -1;
    return end_file(file, read_all(file->builtin.socket, out, limit) < 0 ? errno : 0, err);
}

Result *file_save_reporting(Sandbox *sandbox, const char *path, const void *data, size_t size,
                            Error *err)
{
    AUTO_FILE File *file = file_create(sandbox, path, -1, err);
    if (!file || file_write(file, data, size, err) < 0 || file_commit(file, err) < 0)
        return NULL;
    return process_finish(TAKE(file->builtin.process));
}

int file_save(Sandbox *sandbox, const char *path, const void *data, size_t size, Error *err)
{
    AUTO_RESULT Result *result = file_save_reporting(sandbox, path, data, size, err);
    return result ? 0 : -1;
}

static const char *type_name(uint64_t mode)
{
    if (S_ISREG(mode))
        return "file";
    if (S_ISDIR(mode))
        return "folder";
    return S_ISLNK(mode) ? "link" : "other";
}

json_t *file_unpack_entry(Unpacker *in)
{
    const char *name = unpack_text(in);
    uint64_t mode = unpack_number(in);
    uint64_t size = unpack_number(in);
    int64_t seconds = (int64_t)unpack_number(in);
    uint64_t nanoseconds = unpack_number(in);
    const char *target = unpack_text(in);
    if (in->failed || !name)
        return NULL;
    return json_pack("{so ss sI si sf so}", "name", json_exact(name), "type", type_name(mode),
                     "size", (json_int_t)size, "mode", (int)(mode & 07777), "modified",
                     (double)seconds + (double)nanoseconds / 1e9, "target",
                     target ? json_exact(target) : json_null());
}

static json_t *describe_entries(Sandbox *sandbox, const char *builtin, const char *verb,
                                const char *path, Error *err)
{
    AUTO_BUF Buf packed = {0};
    const char *argv[] = {builtin, path, NULL};
    if (builtin_call_run(sandbox, argv, verb, path, &packed, MAX_LISTING, err) < 0)
        return NULL;
    AUTO_JSON json_t *entries = json_array();
    for (Unpacker in = unpack_start(&packed); in.at < in.end;)
        if (json_array_append_new(entries, file_unpack_entry(&in)) < 0) {
            fail(err, "protocol", "cannot %s %s: the reply is malformed", verb, path);
            return NULL;
        }
    return TAKE(entries);
}

json_t *file_stat(Sandbox *sandbox, const char *path, unsigned flags, Error *err)
{
    const char *builtin = flags & HUTCH_NO_FOLLOW ? "file.lstat" : "file.stat";
    AUTO_JSON json_t *entries = describe_entries(sandbox, builtin, "look at", path, err);
    if (entries && json_array_size(entries) == 0)
        fail(err, "protocol", "cannot look at %s: the reply is empty", path);
    return json_incref(json_array_get(entries, 0));
}

json_t *file_list(Sandbox *sandbox, const char *path, Error *err)
{
    return describe_entries(sandbox, "file.list", "list", path, err);
}

int file_make_folder(Sandbox *sandbox, const char *path, Error *err)
{
    const char *argv[] = {"file.mkdir", path, NULL};
    return builtin_call_run(sandbox, argv, "make the folder", path, NULL, 0, err);
}

int file_remove(Sandbox *sandbox, const char *path, unsigned flags, Error *err)
{
    const char *argv[] = {flags & HUTCH_RECURSIVE ? "tree.remove" : "file.remove", path, NULL};
    return builtin_call_run(sandbox, argv, "remove", path, NULL, 0, err);
}
