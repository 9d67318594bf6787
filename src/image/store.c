#include "image/store.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/hash.h"
#include "base/io.h"
#include "base/path.h"
#include "base/random.h"
#include "base/replace.h"
#include "base/tree.h"
#include "image/names.h"
#include "policy/plan.h"
#include "policy/resolve.h"

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
#define LATEST ":latest"

/* Opening */

int images_lock(const Images *images, Error *err)
{
    AUTO_CLOSE int lock = openat(images->folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (lock < 0 || flock(lock, LOCK_EX) < 0)
        return fail_errno_as(err, "state", "lock %s", images->path);
    return take_fd(&lock);
}

int images_lock_name(const Images *images, const char *name, Error *err)
{
    AUTO_CLOSE int file = openat(images->folder, "lock", O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    struct flock byte = {.l_type = F_WRLCK,
                         .l_start = (off_t)(hash_add(0, name, strlen(name)) % INT32_MAX),
                         .l_len = 1};
    if (file < 0 || fcntl(file, F_OFD_SETLKW, &byte) < 0)
        return fail_errno_as(err, "state", "lock %s/lock", images->path);
    return take_fd(&file);
}

/* The version comes last, so a store that has one is complete. */
static int lay_out(const Images *images, const Buf *version, Error *err)
{
    AUTO_CLOSE int lock = images_lock(images, err);
    if (lock < 0)
        return -1;
    unlinkat(images->folder, "version.new", 0);
    if (tree_make(images->folder, NAMES_AREA, 0700) < 0 ||
        tree_make(images->folder, LAYERS_AREA, 0700) < 0 ||
        tree_make(images->folder, DRAFTS_AREA, 0700) < 0 ||
        replace_at(images->folder, "version", version, (Replacement){"version.new", 0600, true}) <
            0)
        return fail_errno_as(err, "state", "write to %s", images->path);
    return 0;
}

static int check_version(const Images *images, Error *err)
{
    AUTO_BUF Buf ours = {0};
    AUTO_BUF Buf found = {0};
    buf_printf(&ours, "%d\n", IMAGE_FORMAT);
    if (read_file_at(images->folder, "version", &found, KIB) < 0)
        return errno == ENOENT ? lay_out(images, &ours, err)
                               : fail_errno_as(err, "state", "read %s/version", images->path);
    if (same(buf_text(&found), buf_text(&ours)))
        return 0;
    fail(err, "state", "the images in %s have format %.*s, and this hutch knows only format %d",
         images->path, (int)strcspn(buf_text(&found), "\n"), buf_text(&found), IMAGE_FORMAT);
    return with_fix(err, "use the hutch that stored them, or another HUTCH_STATE_DIR");
}

int images_open(Images *images, bool may_make, Error *err)
{
    *images = (Images){.folder = -1, .draft_lock = -1};
    Resolved state;
    resolve_path(&images->arena, state_folder(&images->arena, NULL), &state);
    images->state = state.real;
    images->path = path_join(&images->arena, images->state, IMAGES_FOLDER);
    if (images->arena.failed)
        return fail_memory(err);
    if (may_make && tree_make(AT_FDCWD, images->path, 0700) < 0) {
        fail_errno_as(err, "state", "make %s", images->path);
        return with_fix(err, "set HUTCH_STATE_DIR to a folder that you can write to");
    }
    images->folder = open(images->path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    struct stat info;
    if (images->folder < 0 || fstat(images->folder, &info) < 0)
        return errno == ENOENT && !may_make ? 0
                                            : fail_errno_as(err, "state", "open %s", images->path);
    if (info.st_uid != geteuid() || (info.st_mode & 077)) {
        fail(err, "state", "%s is not yours alone", images->path);
        return with_fix(err, "give it mode 700, or set HUTCH_STATE_DIR to a folder of yours");
    }
    return check_version(images, err) < 0 ? -1 : 1;
}

void images_close(Images *images)
{
    Error ignored;
    if (images->draft)
        images_remove_tree(images->draft, &ignored);
    close_fd(&images->draft_lock);
    close_fd(&images->folder);
    arena_free(&images->arena);
}

/* Drafts */

const char *images_new_draft_name(Images *images)
{
    return arena_printf(&images->arena, "%s/" DRAFTS_AREA "/%016llx", images->path,
                        (unsigned long long)random_for_name());
}

/* Under the store's lock, or a sweep could find it before it is locked. */
static int start_draft(Images *images, Error *err)
{
    const char *path = images_new_draft_name(images);
    AUTO_CLOSE int lock = images->arena.failed ? fail_memory(err) : images_lock(images, err);
    if (lock < 0)
        return -1;
    if (tree_make(AT_FDCWD, path, 0700) < 0 ||
        (images->draft_lock = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0 ||
        flock(images->draft_lock, LOCK_EX) < 0)
        return fail_errno_as(err, "state", "make %s", path);
    images->draft = path;
    return 0;
}

const char *images_draft_path(Images *images, Error *err)
{
    if (!images->draft && start_draft(images, err) < 0)
        return NULL;
    const char *path =
        arena_printf(&images->arena, "%s/%zu", images->draft, images->draft_entries++);
    return check_memory(images->arena.failed ? NULL : (void *)path, err);
}

const char *images_draft_folder(Images *images, Error *err)
{
    const char *path = images_draft_path(images, err);
    if (!path || mkdir(path, 0700) == 0)
        return path;
    fail_errno_as(err, "state", "make %s", path);
    return NULL;
}

/* Names */

static const char *file_of(Arena *arena, const char *name)
{
    return path_join(arena, NAMES_AREA, image_file_name(arena, name));
}

int image_check_name(const char *name, Error *err)
{
    AUTO_ARENA Arena arena = {0};
    if (*name && strchr(LETTERS, *name) && !name[strspn(name, LETTERS "._-:/@+")] &&
        strlen(image_file_name(&arena, name)) <= NAME_MAX)
        return 0;
    fail(err, "bad_name", "\"%.200s\" is not a valid name for an image", name);
    return with_fix(err, "use up to 200 ASCII letters, digits and . _ - : / @ +, as in "
                         "example.com/task:1");
}

const char *image_full_name(Arena *arena, const char *name)
{
    const char *last = strrchr(name, '/') ?: name;
    return strpbrk(last, ":@") ? name : arena_printf(arena, "%s" LATEST, name);
}

/* "task" and "task:latest" are one name. Any other has no second spelling, and is given back. */
static const char *other_spelling(Arena *arena, const char *name)
{
    return ends_with(name, LATEST) ? arena_slice(arena, name, strlen(name) - strlen(LATEST))
                                   : image_full_name(arena, name);
}

int images_publish(Images *images, const json_t *record, Error *err)
{
    const char *name = json_get_text(record, "name");
    const char *file = file_of(&images->arena, name);
    const char *other = file_of(&images->arena, other_spelling(&images->arena, name));
    const char *draft = images_draft_path(images, err);
    AUTO_BUF Buf text = {0};
    json_add(&text, record, false);
    buf_putc(&text, '\n');
    if (!draft || text.failed)
        return draft ? fail_memory(err) : -1;
    if (text.size > IMAGE_MAX_RECORD)
        return fail(err, "too_large", "the image's configuration is too large");
    AUTO_CLOSE int lock = images_lock(images, err);
    if (lock < 0)
        return -1;
    if (replace_at(images->folder, file, &text, (Replacement){draft, 0600, true}) < 0)
        return fail_errno_as(err, "state", "write %s/%s", images->path, file);
    if (!same(other, file))
        best_effort(unlinkat(images->folder, other, 0));
    return 0;
}

int images_forget(Images *images, const char *name, Error *err)
{
    Arena *arena = &images->arena;
    errno = ENOENT;
    if (images->folder >= 0 &&
        (unlinkat(images->folder, file_of(arena, name), 0) == 0 ||
         (errno == ENOENT &&
          unlinkat(images->folder, file_of(arena, other_spelling(arena, name)), 0) == 0)))
        return 0;
    if (errno != ENOENT)
        return fail_errno_as(err, "state", "remove the image %s", name);
    fail(err, "no_image", "there is no image named %s", name);
    return with_fix(err, "hutch image ls");
}

json_t *images_read_record(int folder, const char *file, Error *err)
{
    AUTO_ARENA Arena arena = {0};
    Image image;
    AUTO_JSON json_t *record = image_load(folder, file, err);
    return record && image_read(record, &arena, &image, err) == 0 ? TAKE(record) : NULL;
}

json_t *images_list(const Images *images, Error *err)
{
    AUTO_ARENA Arena arena = {0};
    AUTO_VEC Strings names = {0};
    AUTO_JSON json_t *records = check_memory(json_array(), err);
    if (!records || image_list_names(images->state, &arena, &names, err) < 0)
        return NULL;
    vec_each (name, &names) {
        Error problem;
        json_t *record = images_read_record(images->folder, file_of(&arena, *name), &problem);
        if (!record && problem.errnum == ENOENT && !arena.failed)
            continue;
        record = record
                     ?: json_pack("{so so}", "name", json_text(*name), "error",
                                  json_text(problem.message));
        if (json_array_append_new(records, record) < 0)
            return check_memory(NULL, err);
    }
    return TAKE(records);
}
