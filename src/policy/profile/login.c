#include "policy/profile/login.h"

#include <fcntl.h>

#include "base/io.h"
#include "base/json.h"

enum {
    MAX_LOGIN_SIZE = 1024 * 1024
};

int login_read(const char *path, const char *field, Buf *out, Error *err)
{
    AUTO_BUF Buf content = {0};
    if (read_file_at(AT_FDCWD, path, &content, MAX_LOGIN_SIZE) < 0)
        return fail_errno_as(err, "policy", "read %s", path);
    Error quoting;
    AUTO_JSON json_t *whole = content.size
                                  ? json_parse(content.data, content.size, path, "policy", &quoting)
                                  : json_object();
    if (!whole)
        return fail(err, "policy", "%s is not valid JSON", path);
    const json_t *found = whole;
    for (const char *key = field; *key; key += *key == '.') {
        size_t length = strcspn(key, ".");
        found = json_object_getn(found, key, length);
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
