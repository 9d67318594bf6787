#include "backend/bwrap/overlay.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include "base/path.h"
#include "os/place.h"

enum {
    /* mount(2) cuts its options at a page, and bubblewrap 0.11 puts the layers' paths there. */
    MAX_OPTIONS = 4000
};

typedef struct {
    Strings trees; /* the upper folder, and then the layers between it and the source */
    const char *work;
} Folders;

static void folders_free(Folders *folders)
{
    vec_free(&folders->trees);
}

static int list_folders(const Mount *overlay, Arena *arena, Folders *folders, Error *err)
{
    const char *rest = overlay->layers ?: "";
    const char *store = layers_next_part(arena, &rest);
    for (const char *part; (part = layers_next_part(arena, &rest));) {
        if (folders->trees.count == 1 && !folders->work)
            folders->work = path_join(arena, store, part);
        else
            vec_push(&folders->trees, path_join(arena, store, part));
    }
    return arena->failed || folders->trees.failed ? fail_memory(err) : 0;
}

/* What a path takes of the options, with bubblewrap's prefix and escapes. */
static size_t size_as_option(const char *path)
{
    size_t size = sizeof "/oldroot";
    for (; *path; path++)
        size += strchr(",:\\", *path) ? 2 : 1;
    return size;
}

static int check_size(const Mount *overlay, const Folders *folders, Error *err)
{
    size_t size = size_as_option(overlay->source) + size_as_option(folders->work ?: "");
    vec_each (tree, &folders->trees)
        size += size_as_option(*tree);
    if (size <= MAX_OPTIONS)
        return 0;
    fail(err, "unenforceable",
         "the bwrap backend cannot mount an overlay on %s: its layers' paths exceed %d bytes",
         overlay->target, MAX_OPTIONS);
    return with_fix(err, "use shorter paths, such as a shorter HUTCH_STATE_DIR");
}

/* An overlay's top has the mode of its upper folder, which bubblewrap makes with 0755. */
static int add_thrown_away(const Mount *overlay, Arena *arena, Strings *words, Error *err)
{
    struct stat source;
    if (stat(overlay->source, &source) < 0)
        return fail_errno_as(err, "mount", "open %s", overlay->source);
    vec_push(words, "--tmp-overlay");
    vec_push(words, overlay->target);
    vec_push(words, "--chmod");
    vec_push(words, arena_printf(arena, "%04o", source.st_mode & 07777));
    vec_push(words, overlay->target);
    return 0;
}

int bwrap_add_overlay(const Mount *overlay, Arena *arena, Strings *words, Error *err)
{
    CLEANUP(folders_free) Folders folders = {0};
    if (list_folders(overlay, arena, &folders, err) < 0 || check_size(overlay, &folders, err) < 0)
        return -1;
    /* bubblewrap takes the layers from the bottom up. */
    vec_push(words, "--overlay-src");
    vec_push(words, overlay->source);
    for (size_t i = folders.trees.count; i > 1; i--) {
        vec_push(words, "--overlay-src");
        vec_push(words, folders.trees.items[i - 1]);
    }
    if (!folders.work)
        return add_thrown_away(overlay, arena, words, err);
    vec_push(words, "--overlay");
    vec_push(words, folders.trees.items[0]);
    vec_push(words, folders.work);
    vec_push(words, overlay->target);
    return 0;
}

typedef enum {
    LAYER_LACKS_IT, /* and lets the layers below show through */
    LAYER_HAS_FILE,
    LAYER_HAS_FOLDER,
    LAYER_HIDES_IT, /* by a whiteout, a link or an opaque folder; or it cannot be read */
} Finding;

static bool is_opaque(int folder)
{
    char value = 0;
    return fgetxattr(folder, OPAQUE_ATTRIBUTE, &value, 1) == 1 && value == 'y';
}

static Finding look_up(const char *tree, const char *path)
{
    const int flags = O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;
    AUTO_CLOSE int folder = open(tree, flags);
    bool shows_through = true;
    for (char name[NAME_MAX + 2]; folder >= 0;) {
        bool is_last = !place_next_name(&path, name);
        struct stat info;
        if (fstatat(folder, name, &info, AT_SYMLINK_NOFOLLOW) < 0)
            return errno == ENOENT && shows_through ? LAYER_LACKS_IT : LAYER_HIDES_IT;
        if (is_last && (S_ISDIR(info.st_mode) || S_ISREG(info.st_mode)))
            return S_ISDIR(info.st_mode) ? LAYER_HAS_FOLDER : LAYER_HAS_FILE;
        AUTO_CLOSE int parent = take_fd(&folder);
        folder = openat(parent, name, flags);
        shows_through = shows_through && folder >= 0 && !is_opaque(folder);
    }
    return LAYER_HIDES_IT;
}

int bwrap_check_mount_point(const Mount *overlay, const Mount *entry, Error *err)
{
    AUTO_ARENA Arena arena = {0};
    CLEANUP(folders_free) Folders folders = {0};
    if (list_folders(overlay, &arena, &folders, err) < 0)
        return -1;
    Finding found = LAYER_LACKS_IT;
    for (size_t i = 0; i < folders.trees.count && found == LAYER_LACKS_IT; i++)
        found = look_up(folders.trees.items[i], path_below(entry->target, overlay->target));
    /* bubblewrap binds only the host's paths, so a read-only one would lack the layers' changes. */
    bool must_be_unchanged = entry->kind == MOUNT_READ && entry->flags & MOUNT_GUARD;
    bool is_folder = entry->flags & MOUNT_IS_FOLDER;
    if (found == LAYER_LACKS_IT ||
        (!must_be_unchanged && found == (is_folder ? LAYER_HAS_FOLDER : LAYER_HAS_FILE)))
        return 0;
    fail(err, "mount", "the bwrap backend cannot put a rule on %s, which the overlay has changed",
         entry->target);
    return with_fix(err, "apply or discard that change, or leave the rule out");
}
