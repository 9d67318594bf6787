#include "policy/profile/login.h"

#include <fcntl.h>

#include "base/io.h"
#include "base/json.h"
#include "base/text.h"

enum {
    MAX_LOGIN_SIZE = 64 * 1024 * 1024 /* Claude Code keeps its history in the same file */
};

/* A file that does not mention the field is not parsed. It may be large, and jansson is strict. */
static json_t *parse_for(const Buf *content, const char *field)
{
    AUTO_BUF Buf text = {0};
    AUTO_BUF Buf key = {0};
    buf_printf(&key, "\"%.*s\"", (int)strcspn(field, "."), field);
    if (!text_add_decoded(&text, buf_text(content), content->size) || text.failed || key.failed)
        return NULL;
    return strstr(buf_text(&text), buf_text(&key))
               ? json_loadb(buf_text(&text), text.size, JSON_ALLOW_NUL, NULL)
               : json_object();
}

int login_read(const char *path, const char *field, Buf *out, Error *err)
{
    AUTO_BUF Buf content = {0};
    if (read_file_at(AT_FDCWD, path, &content, MAX_LOGIN_SIZE) < 0)
        return fail_errno_as(err, "policy", "read %s", path);
    AUTO_JSON json_t *whole = parse_for(&content, field);
    if (!whole)
        return fail(err, "policy", "%s is not valid JSON", path);
    const json_t *found = whole;
    for (const char *key = field; *key; key += *key == '.') {
        size_t length = strcspn(key, ".");
        AUTO_FREE char *name = strndup(key, length);
        found = json_object_get(found, name);
        key += length;
    }
    if (!json_is_text(found) || json_string_length(found) == 0) {
        fail(err, "policy", "%s has no text at \"%.100s\"", path, field);
        err->errnum = ENOENT;
        return -1;
    }
    buf_puts(out, json_string_value(found));
    return 0;
}
