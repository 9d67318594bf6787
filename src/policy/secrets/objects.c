/* The format of a pack's index is version 2 of gitformat-pack(5). */
#include "policy/secrets/objects.h"

#include <arpa/inet.h>
#include <fcntl.h>

#include "base/path.h"
#include "policy/git/config.h"
#include "policy/git/object_id.h"
#include "policy/git/repository.h"
#include "policy/host.h"
#include "policy/inspect.h"

enum {
    MAX_PACK_ENTRIES = 512, /* a pack has up to five files, and git combines them at 50 */
};

bool pack_index_lists(int fd, const uint8_t *id, size_t id_size)
{
    struct {
        char signature[8];
        uint32_t counts[256]; /* of the objects whose first byte is at most this */
    } head;
    if (pread(fd, &head, sizeof head, 0) != sizeof head ||
        memcmp(head.signature, "\377tOc\0\0\0\2", sizeof head.signature) != 0)
        return false;
    uint32_t low = id[0] ? ntohl(head.counts[id[0] - 1]) : 0;
    uint32_t high = ntohl(head.counts[id[0]]);
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        uint8_t listed[ID_MAX / 2];
        if (pread(fd, listed, id_size, (off_t)(sizeof head + middle * id_size)) != (ssize_t)id_size)
            return false;
        int order = memcmp(id, listed, id_size);
        if (order == 0)
            return true;
        if (order < 0)
            high = middle;
        else
            low = middle + 1;
    }
    return false;
}

static bool is_packed(View *view, const char *objects, const ObjectId *id)
{
    uint8_t bytes[ID_MAX / 2] = {0};
    size_t size = 0;
    for (const char *at = id->text; *at; at += 2)
        bytes[size++] = (uint8_t)strtoul((char[]){at[0], at[1], '\0'}, NULL, 16);
    const char *folder = path_join(view->arena, objects, "pack");
    AUTO_DIR DIR *listing = inspect_folder(folder);
    const struct dirent *entry;
    for (size_t n = 0;
         listing && n < MAX_PACK_ENTRIES && (entry = host_next_entry(listing, folder)); n++) {
        if (!ends_with(entry->d_name, ".idx"))
            continue;
        AUTO_CLOSE int fd = openat(dirfd(listing), entry->d_name,
                                   O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
        if (fd >= 0 && pack_index_lists(fd, bytes, size))
            return true;
    }
    return false;
}

static bool uses_sha256(View *view, const char *common)
{
    /* Git writes the format when it makes the file, so it stands at the top. */
    const char *text = inspect_head(view, path_join(view->arena, common, "config"), KIB);
    AUTO_VEC Settings settings = {0};
    settings_parse(view->arena, text ?: "", &settings);
    vec_each (setting, &settings)
        if (setting_is(setting, "extensions.objectformat"))
            return same(setting->value ?: "", "sha256");
    return false;
}

static bool has_blob(View *view, const char *common, const Buf *content)
{
    const char *objects = path_join(view->arena, common, "objects");
    ObjectId id = object_id("blob", content, uses_sha256(view, common) ? ID_MAX : ID_SHA1);
    const char *loose = arena_printf(view->arena, "%.2s/%s", id.text, id.text + 2);
    return (*loose && folder_has(objects, loose)) || is_packed(view, objects, &id);
}

static bool is_shown(const View *view, const char *real)
{
    vec_each (rule, &view->rules)
        if (mount_has_source(rule) && path_within(real, rule->source))
            return true;
    return false;
}

bool objects_have_file(View *view, const char *real, const Buf *content)
{
    Repository repo = {0};
    const char *top = path_parent(view->arena, real);
    while (!same(top, "/") && !repository_at(view, top, &repo))
        top = path_parent(view->arena, top);
    if (!repo.verified || !is_shown(view, repo.common))
        return false;
    if (has_blob(view, repo.common, content))
        return true;

    AUTO_BUF Buf normalised = {0};
    for (size_t at = 0; at < content->size; at++)
        if (!starts_with(content->data + at, "\r\n"))
            buf_putc(&normalised, content->data[at]);
    return !normalised.failed && normalised.size < content->size &&
           has_blob(view, repo.common, &normalised);
}
