/* Reading and writing a file's bytes. */
#include "workspace/files.h"

#include <ctype.h>
#include <strings.h>
#define ZLIB_CONST
#include <zlib.h>

#include "base/path.h"
#include "helper/builtin/envd.h"
#include "http/api/api.h"
#include "http/e2b/call.h"
#include "http/form.h"
#include "workspace/builtin_call.h"

#define METADATA_HEADER "X-Metadata-"

enum {
    PIECE_SIZE = 64 * KIB,
    WITH_GZIP_HEADER = 16,
};

static const char *path_in_query(E2bCall *call, Error *err)
{
    const char *path = call_query(call->http, "path");
    if (!path || !*path)
        fail(err, "request", "the query needs a path");
    return path && *path ? e2b_path(call, path, err) : NULL;
}

int e2b_download(E2bCall *call, Error *err)
{
    const char *path = path_in_query(call, err);
    return path ? api_send_file(call->http, call->workspace, path, err) : -1;
}

typedef struct {
    E2bCall *call;
    json_t *metadata; /* for every file */
    json_t *written;
    File *file; /* the one that is being written, or NULL */
    const char *path;
    bool is_empty;
    bool is_compressed;
    bool is_inflated; /* to the end */
    z_stream zlib;
} Upload;

static void upload_free(Upload *upload)
{
    hutch_file_close(upload->file);
    json_decref(upload->metadata);
    json_decref(upload->written);
    inflateEnd(&upload->zlib);
}

/* Its keys are in lower case, as E2B's are. */
static json_t *metadata_in_headers(E2bCall *call, Error *err)
{
    AUTO_JSON json_t *metadata = check_memory(json_object(), err);
    vec_each (header, call_headers(call->http)) {
        if (strncasecmp(header->name, METADATA_HEADER, strlen(METADATA_HEADER)) != 0)
            continue;
        char *key = (char *)arena_copy(&call->arena, header->name + strlen(METADATA_HEADER));
        for (char *at = key; *at; at++)
            *at = (char)tolower((unsigned char)*at);
        if (!*key || json_object_set_new(metadata, key, json_string(header->value)) < 0) {
            fail(err, "request", "the header %.60s is not a key with a text", header->name);
            return NULL;
        }
    }
    return TAKE(metadata);
}

static int label(const Upload *upload, Error *err)
{
    AUTO_VEC Strings argv = {0};
    vec_push(&argv, BUILTIN_LABEL);
    vec_push(&argv, upload->path);
    const char *key;
    const json_t *value;
    json_object_foreach (upload->metadata, key, value) {
        vec_push(&argv, key);
        vec_push(&argv, json_string_value(value));
    }
    if (!vec_push(&argv, NULL))
        return fail_memory(err);
    return builtin_call_run(upload->call->workspace, argv.items, "store the metadata of",
                            upload->path, NULL, 0, err);
}

static int finish_file(Upload *upload, Error *err)
{
    AUTO_FILE File *file = TAKE(upload->file);
    if (!file)
        return 0;
    if (file_commit(file, err) < 0 ||
        (json_object_size(upload->metadata) > 0 && label(upload, err) < 0))
        return -1;
    json_t *entry =
        json_pack("{so so ss sO}", "name", json_text(path_name(upload->path)), "path",
                  json_text(upload->path), "type", "file", "metadata", upload->metadata);
    return json_array_append_new(upload->written, entry) < 0 ? fail_memory(err) : 0;
}

static int begin_file(Upload *upload, const char *path, Error *err)
{
    /* The form's parser may give an empty piece before a file's first bytes. */
    if (upload->file && upload->is_empty && same(path, upload->path))
        return 0;
    if (finish_file(upload, err) < 0)
        return -1;
    upload->path = path;
    upload->is_empty = true;
    upload->file = file_create(upload->call->workspace, path, -1, err);
    return upload->file ? 0 : -1;
}

static int write_piece(Upload *upload, const char *data, size_t size, Error *err)
{
    upload->is_empty &= size == 0;
    return size ? file_write(upload->file, data, size, err) : 0;
}

/* The sandbox's limit on a file's size bounds what this can become. */
static int write_inflated(Upload *upload, const Buf *piece, Error *err)
{
    z_stream *zlib = &upload->zlib;
    zlib->next_in = (const Bytef *)piece->data;
    zlib->avail_in = (uInt)piece->size;
    do {
        char plain[PIECE_SIZE];
        zlib->next_out = (Bytef *)plain;
        zlib->avail_out = sizeof plain;
        int outcome = inflate(zlib, Z_NO_FLUSH);
        if (outcome == Z_BUF_ERROR)
            return 0;
        if (outcome != Z_OK && outcome != Z_STREAM_END)
            return fail(err, "request", "the body is not gzip: %s", zlib->msg ?: "no memory");
        if (write_piece(upload, plain, sizeof plain - zlib->avail_out, err) < 0)
            return -1;
        if ((upload->is_inflated = outcome == Z_STREAM_END))
            inflateReset(zlib); /* another member may follow */
    } while (zlib->avail_in > 0 || zlib->avail_out == 0);
    return 0;
}

/* Browsers and Node write a quote or a line's end with "%", and Python doubles a backslash. */
static const char *unescape_file_name(Arena *arena, const char *name)
{
    static const char *const escapes[][2] = {
        {"%22", "\""}, {"%0A", "\n"}, {"%0D", "\r"}, {"\\\\", "\\"}};
    AUTO_BUF Buf plain = {0};
    while (*name) {
        size_t i = 0;
        while (i < COUNT(escapes) && !starts_with(name, escapes[i][0]))
            i++;
        buf_add(&plain, i < COUNT(escapes) ? escapes[i][1] : name, 1);
        name += i < COUNT(escapes) ? strlen(escapes[i][0]) : 1;
    }
    arena->failed |= plain.failed;
    return arena_copy(arena, buf_text(&plain));
}

/* A path in the query holds for every part, since a signature covers only that. */
static const char *path_of_part(E2bCall *call, const char *file_name, Error *err)
{
    if (call_query(call->http, "path") || !*file_name)
        return path_in_query(call, err);
    return e2b_path(call, unescape_file_name(&call->arena, file_name), err);
}

static int write_parts(Upload *upload, const Buf *pieces, Error *err)
{
    Unpacker in = unpack_start(pieces);
    for (FormPiece piece; form_next(&in, &piece);) {
        const char *path =
            piece.file_name ? path_of_part(upload->call, piece.file_name, err) : NULL;
        if ((piece.file_name && (!path || begin_file(upload, path, err) < 0)) ||
            write_piece(upload, piece.data, piece.size, err) < 0)
            return -1;
    }
    return 0;
}

static int begin_plain(Upload *upload, Error *err)
{
    const char *path = path_in_query(upload->call, err);
    if (upload->is_compressed && inflateInit2(&upload->zlib, MAX_WBITS + WITH_GZIP_HEADER) != Z_OK)
        return fail_memory(err);
    return path ? begin_file(upload, path, err) : -1;
}

static int receive(Upload *upload, bool is_form, Error *err)
{
    AUTO_BUF Buf piece = {0};
    ssize_t count;
    while ((count = call_read(upload->call->http, &piece, err)) > 0)
        if ((is_form                 ? write_parts(upload, &piece, err)
             : upload->is_compressed ? write_inflated(upload, &piece, err)
                                     : write_piece(upload, piece.data, piece.size, err)) < 0)
            return -1;
    if (count == 0 && upload->is_compressed && !upload->is_inflated)
        return fail(err, "request", "the body's gzip stream is cut short");
    if (count == 0 && !upload->file)
        return fail(err, "request", "the form has no field named \"file\"");
    return (int)count;
}

/* The body is one file's bytes, or a form with any number of files. */
int e2b_upload(E2bCall *call, Error *err)
{
    const char *coding = call_header(call->http, "Content-Encoding");
    bool is_form = call_has_form(call->http);
    if (coding && (is_form || strcasecmp(coding, "gzip") != 0))
        return fail_not_served(err, "the Content-Encoding %.20s for this upload", coding);
    CLEANUP(upload_free)
    Upload upload = {call, metadata_in_headers(call, err), json_array(), .is_compressed = coding};
    if (!upload.metadata || (!is_form && begin_plain(&upload, err) < 0) ||
        receive(&upload, is_form, err) < 0 || finish_file(&upload, err) < 0)
        return -1;
    return e2b_reply(call, TAKE(upload.written), err);
}
