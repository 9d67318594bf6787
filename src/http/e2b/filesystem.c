/* The service filesystem.Filesystem, but for watching. */
#include "base/path.h"
#include "helper/builtin/envd.h"
#include "http/e2b/call.h"
#include "workspace/builtin_call.h"
#include "workspace/files.h"

#include <sys/stat.h>

enum {
    MAX_LISTING = 16 * MIB,
    MAX_DEPTH = 256,
};

static json_t *permissions_text(int kind, json_int_t mode)
{
    char text[] = "-rwxrwxrwx";
    text[0] = (char)kind;
    for (int bit = 0; bit < 9; bit++)
        if (!(mode & (0400 >> bit)))
            text[1 + bit] = '-';
    return json_string(text);
}

static json_t *json_bytes_as_text(const json_t *exact, const char *folder, bool wants_name)
{
    AUTO_ARENA Arena arena = {0};
    AUTO_BUF Buf bytes = {0};
    if (!json_add_exact(&bytes, exact))
        return NULL;
    const char *path = folder ? path_join(&arena, folder, buf_text(&bytes)) : buf_text(&bytes);
    return json_text(wants_name ? path_name(path) : path);
}

static json_t *unpack_labels(Unpacker *in)
{
    AUTO_VEC Strings pairs = {0};
    unpack_texts(in, &pairs);
    json_t *labels = json_object();
    for (size_t i = 0; !in->failed && i + 1 < pairs.count; i += 2)
        json_object_set_new(labels, pairs.items[i], json_text(pairs.items[i + 1]));
    return labels;
}

/* A link has the type of what it leads to, which is what clients of every age understand. */
json_t *e2b_unpack_entry(Unpacker *in, const char *folder)
{
    AUTO_JSON json_t *plain = file_unpack_entry(in);
    const char *owner = unpack_text(in);
    const char *group = unpack_text(in);
    mode_t target_mode = (mode_t)unpack_number(in);
    AUTO_JSON json_t *labels = unpack_labels(in);
    if (!plain || in->failed)
        return NULL;
    bool is_link = same(json_get_text(plain, "type"), "link");
    bool is_folder = same(json_get_text(plain, "type"), "folder");
    const char *type = is_folder || S_ISDIR(target_mode) ? "FILE_TYPE_DIRECTORY"
                       : is_link && !target_mode         ? "FILE_TYPE_SYMLINK"
                                                         : "FILE_TYPE_FILE";
    const json_t *name = json_object_get(plain, "name");
    json_int_t mode = json_get_integer(plain, "mode") & 0777;
    double ms = json_number_value(json_object_get(plain, "modified")) * 1000;
    return json_pack(
        "{so so ss so sI so so so so sb so* sO}", "name", json_bytes_as_text(name, folder, true),
        "path", json_bytes_as_text(name, folder, false), "type", type, "size",
        json_sprintf("%lld", (long long)json_get_integer(plain, "size")), "mode", mode,
        "permissions",
        permissions_text(is_link     ? 'L'
                         : is_folder ? 'd'
                                     : '-',
                         mode),
        "owner", json_text(owner), "group", json_text(group), "modifiedTime",
        json_time((int64_t)MIN(MAX(ms, 0), 0x1p60)), "isSymlink", is_link, "symlinkTarget",
        json_bytes_as_text(json_object_get(plain, "target"), NULL, false), "metadata", labels);
}

static json_t *read_entries(E2bCall *call, const char *path, int64_t depth, Error *err)
{
    const char *argv[] = {BUILTIN_ENTRIES, path, arena_printf(&call->arena, "%d", (int)depth),
                          NULL};
    AUTO_BUF Buf packed = {0};
    if (builtin_call_run(call->workspace, argv, depth ? "list" : "look at", path, &packed,
                         MAX_LISTING, err) < 0) {
        if (err->errnum == EFBIG)
            fail(err, "too_large", "%s has too many entries for one reply", path);
        return NULL;
    }
    AUTO_JSON json_t *entries = json_array();
    for (Unpacker in = unpack_start(&packed); in.at < in.end;) {
        if (json_array_append_new(entries, e2b_unpack_entry(&in, path)) < 0) {
            fail(err, "protocol", "cannot look at %s: the reply is malformed", path);
            return NULL;
        }
    }
    return check_memory(TAKE(entries), err);
}

static int reply_with_entry(E2bCall *call, const char *path, Error *err)
{
    AUTO_JSON json_t *entries = read_entries(call, path, 0, err);
    /* Nothing is there either if the way leads through a file. */
    if (!entries && err->errnum == ENOTDIR)
        err->errnum = ENOENT;
    return entries ? e2b_reply(call, json_pack("{sO?}", "entry", json_array_get(entries, 0)), err)
                   : -1;
}

int e2b_stat(E2bCall *call, Error *err)
{
    const char *path = field_path(call, "path", err);
    return path ? reply_with_entry(call, path, err) : -1;
}

int e2b_list_folder(E2bCall *call, Error *err)
{
    const char *path = "";
    int64_t depth = 1;
    if (field_text(call->message, "path", &path, err) < 0 || !(path = e2b_path(call, path, err)) ||
        field_number(call->message, "depth", 0, UINT32_MAX, &depth, err) < 0)
        return -1;
    json_t *entries = read_entries(call, path, MIN(MAX(depth, 1), MAX_DEPTH), err);
    return entries ? e2b_reply(call, json_pack("{so}", "entries", entries), err) : -1;
}

int e2b_make_folder(E2bCall *call, Error *err)
{
    const char *path = field_path(call, "path", err);
    if (!path)
        return -1;
    AUTO_JSON json_t *old = file_stat(call->workspace, path, 0, err);
    if (old && !same(json_get_text(old, "type"), "folder"))
        return fail(err, "request", "cannot make the folder %s: a file has that name", path);
    errno = EEXIST;
    if (old)
        return fail_errno_as(err, "file", "make the folder %s", path);
    return file_make_folder(call->workspace, path, err) ?: reply_with_entry(call, path, err);
}

/* Folders such as /tmp are mounts of their own, and only mv can cross from one to another. */
static int move_by_copying(E2bCall *call, const char *from, const char *to, Error *err)
{
    AUTO_COMMAND Command *command =
        command_new((const char *[]){"mv", "-fT", "--", from, to, NULL});
    AUTO_RESULT Result *result = command ? sandbox_exec(call->workspace, command) : NULL;
    if (!result)
        return fail_memory(err);
    if (result->status == STATUS_EXITED && result->exit_code == 0)
        return 0;
    return fail(err, "file", "cannot move %s: %.500s", from,
                result->has_error ? result->error.message : buf_text(&result->output[1].kept));
}

int e2b_move(E2bCall *call, Error *err)
{
    const char *from = field_path(call, "source", err);
    const char *to = from ? field_path(call, "destination", err) : NULL;
    AUTO_JSON json_t *source = to ? file_stat(call->workspace, from, HUTCH_NO_FOLLOW, err) : NULL;
    if (!source || file_make_folder(call->workspace, path_parent(&call->arena, to), err) < 0)
        return -1;
    const char *argv[] = {"file.rename", from, to, NULL};
    if (builtin_call_run(call->workspace, argv, "move", from, NULL, 0, err) < 0 &&
        (err->errnum != EXDEV || move_by_copying(call, from, to, err) < 0))
        return -1;
    return reply_with_entry(call, to, err);
}

/* As with rm -rf, it is no error if there is nothing. */
int e2b_remove(E2bCall *call, Error *err)
{
    const char *path = field_path(call, "path", err);
    if (!path ||
        (file_remove(call->workspace, path, HUTCH_RECURSIVE, err) < 0 && err->errnum != ENOENT))
        return -1;
    return e2b_reply(call, json_object(), err);
}
