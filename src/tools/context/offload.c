#include "tools/context/offload.h"

#include <sha2.h>
#include <strings.h>

#include "workspace/files.h"

#define PLAIN "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-."

enum {
    MAX_NAME = 160,
    KEPT_OF_LONG_NAME = 60,
};

static const struct {
    const char *mime_type;
    const char *extension;
} extensions[] = {
    {"application/gzip", "gz"}, {"application/json", "json"}, {"application/pdf", "pdf"},
    {"application/xml", "xml"}, {"application/zip", "zip"},   {"audio/aac", "aac"},
    {"audio/flac", "flac"},     {"audio/mp3", "mp3"},         {"audio/mp4", "m4a"},
    {"audio/mpeg", "mp3"},      {"audio/ogg", "ogg"},         {"audio/wav", "wav"},
    {"audio/webm", "weba"},     {"audio/x-wav", "wav"},       {"image/avif", "avif"},
    {"image/bmp", "bmp"},       {"image/gif", "gif"},         {"image/heic", "heic"},
    {"image/jpeg", "jpg"},      {"image/jpg", "jpg"},         {"image/png", "png"},
    {"image/svg+xml", "svg"},   {"image/tiff", "tiff"},       {"image/webp", "webp"},
    {"text/csv", "csv"},        {"text/html", "html"},        {"text/markdown", "md"},
    {"text/plain", "txt"},      {"video/mp4", "mp4"},         {"video/quicktime", "mov"},
    {"video/webm", "webm"},
};

typedef struct {
    char hex[SHA256_DIGEST_STRING_LENGTH];
} Digest;

static Digest sha256(const void *data, size_t size)
{
    Digest digest;
    SHA256Data(data, size, digest.hex);
    return digest;
}

static const char *extension_of(const char *mime_type)
{
    size_t length = strcspn(mime_type, "; ");
    for (size_t index = 0; index < COUNT(extensions); index++)
        if (strlen(extensions[index].mime_type) == length &&
            strncasecmp(extensions[index].mime_type, mime_type, length) == 0)
            return extensions[index].extension;
    return "bin";
}

void offload_add_name(Buf *out, const char *id)
{
    size_t start = out->size;
    for (const char *at = id; *at; at++) {
        if (strchr(PLAIN, *at) && !(at == id && (*at == '.' || *at == '-')))
            buf_putc(out, *at);
        else
            buf_printf(out, "%%%02X", (unsigned char)*at);
    }
    if (out->size - start > MAX_NAME) {
        buf_resize(out, start + KEPT_OF_LONG_NAME);
        buf_printf(out, "+%s", sha256(id, strlen(id)).hex);
    }
}

static int check_id(const char *what, const char *id, Error *err)
{
    if (id && id[0] && strlen(id) <= OFFLOAD_MAX_ID)
        return 0;
    return fail(err, "usage", "the id of a %s has 1 to %d bytes", what, OFFLOAD_MAX_ID);
}

static int check_size(size_t size, Error *err)
{
    if (size <= OFFLOAD_MAX_SIZE)
        return 0;
    fail(err, "usage", "%zu bytes are more than the %d that can be offloaded at once", size,
         OFFLOAD_MAX_SIZE);
    return with_fix(err, "copy it in as a file instead");
}

static void add_session_folder(Buf *path, const Context *context, const char *session)
{
    buf_printf(path, "%s/sessions/", context->root);
    offload_add_name(path, session);
    buf_putc(path, '/');
}

static char *save(const Context *context, Buf *path, const void *data, size_t size, Error *err)
{
    if (path->failed)
        fail_memory(err);
    else if (file_save(context->sandbox, path->data, data, size, err) == 0)
        return buf_take(path);
    return NULL;
}

char *offload_context(const Context *context, const char *session, const void *lines, size_t size,
                      Error *err)
{
    if (check_id("session", session, err) < 0 || check_size(size, err) < 0)
        return NULL;
    AUTO_BUF Buf path = {0};
    add_session_folder(&path, context, session);
    buf_puts(&path, "context.jsonl");
    AUTO_BUF Buf content = {0};
    buf_add(&content, lines, size);
    if (size > 0 && ((const char *)lines)[size - 1] != '\n')
        buf_putc(&content, '\n');
    if (path.failed || content.failed)
        fail_memory(err);
    else if (context_send_file(context, "file.append", path.data, content.data, content.size,
                               err) == 0)
        return buf_take(&path);
    return NULL;
}

/* Some models number their calls from 1 in every turn, and an earlier result must not be lost. */
char *offload_result(const Context *context, const char *session, const char *call,
                     const void *data, size_t size, Error *err)
{
    if (check_id("session", session, err) < 0 || check_id("call", call, err) < 0 ||
        check_size(size, err) < 0)
        return NULL;
    AUTO_BUF Buf path = {0};
    add_session_folder(&path, context, session);
    buf_puts(&path, "tool_result-");
    offload_add_name(&path, call);
    size_t stem = path.size;
    buf_puts(&path, ".txt");
    if (!path.failed && context_send_file(context, "file.new", path.data, data, size, err) == 0)
        return buf_take(&path);
    if (!path.failed && err->errnum != EEXIST)
        return NULL;
    buf_resize(&path, stem);
    buf_printf(&path, "+%.16s.txt", sha256(data, size).hex);
    return save(context, &path, data, size, err);
}

char *offload_media(const Context *context, const char *mime_type, const void *data, size_t size,
                    Error *err)
{
    if (check_size(size, err) < 0)
        return NULL;
    AUTO_BUF Buf path = {0};
    buf_printf(&path, "%s/data/%s.%s", context->root, sha256(data, size).hex,
               extension_of(mime_type ?: ""));
    return save(context, &path, data, size, err);
}
