/*
 * pre-commit's folder has a clone for each hook repository of every project, an SQLite index of
 * them, and the unstaged changes that it has ever set aside, as patches. So a sandbox gets a copy
 * of the index, and only the clones that its project's configuration names.
 */
#include <fcntl.h>

#include "base/io.h"
#include "base/redact.h"
#include "os/nofollow.h"
#include "policy/toolchain/cache_parts.h"

#define INDEX "db.db"
#define CONFIG_PUNCTUATION " \t\r\n\"',{}[]"

enum {
    MAX_INDEX_SIZE = 512 * KIB,
    MAX_CONFIG_SIZE = 64 * KIB,
    MAX_KEY_LENGTH = 4 * KIB,
    MAX_CLONES = 1024, /* that are considered */
};

/* It stores real paths in the index, and in the hooks' environments. */
const char *pre_commit_locate(Caches *caches)
{
    const char *named = caches_locate(caches, &caches->cache->location);
    Resolved folder;
    if (!named || !resolve_ordinary(caches->view, named, &folder))
        return NULL;
    return may_be_steered(caches->view, &folder) ? NULL : folder.real;
}

static bool is_printable(char byte)
{
    return (unsigned char)byte >= ' ';
}

/* A row's text is stored in one piece: the repository, its dependencies, the revision, the path. */
static const char *key_of_clone(Arena *arena, const Buf *index, const char *path)
{
    const char *end = memmem(index->data, index->size, path, strlen(path));
    const char *start = end;
    while (end && start > index->data && end - start < MAX_KEY_LENGTH && is_printable(start[-1]))
        start--;
    return end ? arena_slice(arena, start, (size_t)(end - start)) : "";
}

/* Whether the configuration has both the repository and the revision, anywhere. */
static bool is_configured(const char *config, const char *key)
{
    bool has_repository = false;
    bool has_revision = false;
    size_t key_length = strlen(key);
    for (const char *word = config; *(word += strspn(word, CONFIG_PUNCTUATION));) {
        size_t length = strcspn(word, CONFIG_PUNCTUATION);
        bool is_local = length == 5 && starts_with(word, "local");
        if (is_local && strstr(key, "local") && ends_with(key, "1"))
            return true;
        has_repository |= memchr(word, '/', length) && memmem(key, key_length, word, length);
        has_revision |= length > 1 && length < key_length &&
                        memcmp(key + key_length - length, word, length) == 0;
        word += length;
    }
    return has_repository && has_revision;
}

/* Such as a password in the URL of another project's hooks. */
static bool names_credential(Arena *arena, const Buf *index)
{
    for (const char *at = index->data; at < index->data + index->size; at += strlen(at) + 1) {
        for (const char *url = at; (url = strstr(url, "://")); url += 3) {
            const char *host = arena_slice(arena, url, 3 + strcspn(url + 3, "/"));
            if (value_is_secret(host))
                return true;
        }
    }
    return false;
}

/* A workspace keeps its index, with the hooks that it has installed, until the host's changes. */
static void copy_index(Caches *caches, const Buf *index, const struct stat *host)
{
    View *view = caches->view;
    const char *inside = path_join(view->arena, caches->inside, INDEX);
    AUTO_CLOSE int own = caches_open_own(caches, inside);
    struct stat info;
    if (own >= 0 && fstat(own, &info) == 0 &&
        (!S_ISREG(info.st_mode) || info.st_mtime > host->st_mtime))
        return;
    char *copy = arena_alloc(view->arena, index->size + 1);
    if (copy)
        view_add(view, (Mount){.kind = MOUNT_FILE,
                               .target = inside,
                               .source = memcpy(copy, index->data, index->size),
                               .binary_size = index->size,
                               .mode = 0644,
                               .origin = FROM_TOOLCHAIN,
                               .reason = "a copy of pre-commit's index"});
}

static bool show_clones(Caches *caches, const Buf *index)
{
    Arena *arena = caches->view->arena;
    const char *config = inspect_head(caches->view, caches->evidence, MAX_CONFIG_SIZE);
    AUTO_VEC Strings clones = {0};
    pattern_expand(arena, caches->folder.real, "repo*", &clones);
    arena->failed |= clones.failed;
    bool is_shown = false;
    for (size_t i = 0; config && i < clones.count && i < MAX_CLONES; i++)
        if (is_configured(config, key_of_clone(arena, index, clones.items[i])))
            is_shown |= cache_show_part(caches, path_name(clones.items[i]));
    return is_shown;
}

bool pre_commit_show(Caches *caches)
{
    View *view = caches->view;
    const char *path = path_join(view->arena, caches->folder.real, INDEX);
    AUTO_CLOSE int fd = open_nofollow(path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
    AUTO_BUF Buf index = {0};
    struct stat info;
    if (fd < 0 || fstat(fd, &info) < 0 || !S_ISREG(info.st_mode) ||
        read_all(fd, &index, MAX_INDEX_SIZE) < 0 || index.size == 0)
        return false;
    if (names_credential(view->arena, &index)) {
        view_warn(view,
                  "pre-commit's hooks are not shown, since %s has a URL with a credential; to show "
                  "it all, add --overlay %s",
                  view_quote(view, path), view_quote(view, caches->folder.real));
        return false;
    }
    if (!show_clones(caches, &index))
        return false;
    if (!view_shows(view, caches->folder.real))
        copy_index(caches, &index, &info);
    return true;
}
