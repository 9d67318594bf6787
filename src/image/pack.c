#include "image/pack.h"

#include <archive_entry.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>

#include "base/arena.h"
#include "base/io.h"
#include "image/owners.h"
#include "image/unpack.h"
#include "os/subids.h"
#include "sandbox/privileged.h"

typedef struct {
    const PackSource *source;
    int output;
    int other_end; /* of that pipe, or -1 */

    struct stat skipped;
    Subids ids;
    OwnedLayers owned;
    dev_t device;
    struct archive *writer;
    struct archive_entry_linkresolver *links;
    Buf path;            /* of the entry at hand */
    const json_t *owner; /* its [uid, gid], if those layers decide that */
} Packing;

static void entry_release(struct archive_entry **entry)
{
    archive_entry_free(*entry);
}

static int fail_to_read(const Packing *packing, Error *err)
{
    return fail_errno(err, "read %s/%s", packing->source->path, buf_text(&packing->path));
}

static int fail_to_write(const Packing *packing, Error *err)
{
    return fail(err, "system", "cannot pack %s: %s", buf_text(&packing->path),
                archive_problem(packing->writer));
}

/* Returns how much content must follow. A further link to a file has none. */
static int64_t add_header(Packing *packing, const char *path, const struct stat *info,
                          const char *target, Error *err)
{
    CLEANUP(entry_release) struct archive_entry *entry = check_memory(archive_entry_new(), err);
    if (!entry)
        return -1;
    archive_entry_copy_stat(entry, info);
    archive_entry_copy_pathname(entry, path);
    archive_entry_copy_symlink(entry, target);
    archive_entry_set_uid(entry, subid_inside(info->st_uid, packing->ids.uid));
    archive_entry_set_gid(entry, subid_inside(info->st_gid, packing->ids.gid));
    if (packing->source->owners_from) {
        archive_entry_set_uid(entry, json_integer_value(json_array_get(packing->owner, 0)));
        archive_entry_set_gid(entry, json_integer_value(json_array_get(packing->owner, 1)));
    }
    /* The same files are to give the same digest. */
    archive_entry_unset_atime(entry);
    archive_entry_unset_ctime(entry);
    struct archive_entry *spare = NULL;
    archive_entry_linkify(packing->links, &entry, &spare);
    if (archive_write_header(packing->writer, entry) < ARCHIVE_WARN)
        return fail_to_write(packing, err);
    return S_ISREG(info->st_mode) ? archive_entry_size(entry) : 0;
}

/* An empty file in the folder that the first `length` bytes of the path name. */
static int add_marker(Packing *packing, size_t length, const char *prefix, const char *name,
                      Error *err)
{
    AUTO_BUF Buf path = {0};
    buf_printf(&path, "%.*s%s%s", (int)length, buf_text(&packing->path), prefix, name);
    struct stat info = {.st_mode = S_IFREG, .st_nlink = 1};
    return path.failed ? fail_memory(err) : (int)add_header(packing, path.data, &info, NULL, err);
}

static int add_file(Packing *packing, int folder, const char *name, Error *err)
{
    static char piece[64 * KIB];
    struct stat info;
    AUTO_CLOSE int file = openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (file < 0 || fstat(file, &info) < 0)
        return fail_to_read(packing, err);
    int64_t left = add_header(packing, packing->path.data, &info, NULL, err);
    for (ssize_t count; left > 0; left -= count) {
        count = read(file, piece, MIN(sizeof piece, (uint64_t)left));
        if (count == 0)
            return fail(err, "system", "%s shrank while it was read", packing->path.data);
        if (count < 0)
            return fail_to_read(packing, err);
        if (archive_write_data(packing->writer, piece, (size_t)count) != count)
            return fail_to_write(packing, err);
    }
    return (int)left;
}

/* Folders are added by the caller. Devices and sockets are left out. */
static int add_entry(Packing *packing, int folder, const char *name, const struct stat *info,
                     Error *err)
{
    static char target[PATH_MAX];
    if (S_ISREG(info->st_mode))
        return add_file(packing, folder, name, err);
    if (S_ISCHR(info->st_mode) && info->st_rdev == 0 && packing->source->is_layer)
        return add_marker(packing, packing->path.size - strlen(name), TAR_WHITEOUT, name, err);
    if (S_ISLNK(info->st_mode)) {
        ssize_t length = readlinkat(folder, name, target, sizeof target - 1);
        if (length < 0)
            return fail_to_read(packing, err);
        target[length] = '\0';
        return (int)add_header(packing, packing->path.data, info, target, err);
    }
    if (S_ISDIR(info->st_mode) || S_ISFIFO(info->st_mode))
        return (int)add_header(packing, packing->path.data, info, NULL, err);
    return 0;
}

/* A folder whose entries are being added. */
typedef struct {
    DIR *listing;
    Arena arena;
    Strings names;
    size_t next;
    size_t path_size;
    const json_t *owner;
} Level;

typedef VEC(Level) Levels;

static void leave(Levels *levels)
{
    Level *level = &levels->items[--levels->count];
    close_dir(&level->listing);
    arena_free(&level->arena);
    vec_free(&level->names);
}

static void levels_free(Levels *levels)
{
    while (levels->count > 0)
        leave(levels);
    vec_free(levels);
}

static int enter(Packing *packing, Levels *levels, int parent, const char *name, Error *err)
{
    if (!vec_push(levels, (Level){.path_size = packing->path.size, .owner = packing->owner}))
        return fail_memory(err);
    Level *level = &levels->items[levels->count - 1];
    AUTO_CLOSE int folder = openat(parent, name, O_FOLDER | O_NOFOLLOW | O_CLOEXEC);
    if (folder < 0 || !(level->listing = open_listing(folder, ".")))
        return fail_to_read(packing, err);
    for (struct dirent *entry; (entry = next_entry(level->listing));)
        vec_push(&level->names, arena_copy(&level->arena, entry->d_name));
    if (level->names.failed || level->arena.failed)
        return fail_memory(err);
    strings_sort(&level->names);
    if (packing->source->is_layer && folder_is_opaque(dirfd(level->listing)))
        return add_marker(packing, packing->path.size, TAR_OPAQUE, "", err);
    return 0;
}

static int add_next(Packing *packing, Levels *levels, Error *err)
{
    Level *level = &levels->items[levels->count - 1];
    const char *name = level->names.items[level->next++];
    int folder = dirfd(level->listing);
    buf_resize(&packing->path, level->path_size);
    buf_puts(&packing->path, name);
    struct stat info;
    if (packing->path.failed)
        return fail_memory(err);
    if (fstatat(folder, name, &info, AT_SYMLINK_NOFOLLOW) < 0)
        return fail_to_read(packing, err);
    if (starts_with(name, TAR_WHITEOUT))
        return fail(err, "bad_layer", "an image cannot hold %s: such a name stands for a deletion",
                    packing->path.data);
    if (info.st_dev == packing->skipped.st_dev && info.st_ino == packing->skipped.st_ino)
        return 0;
    const char *path = packing->path.data + strlen("./");
    if (packing->source->leaves_out && packing->source->leaves_out(path))
        return 0;
    packing->owner = owned_layers_find(&packing->owned, path, level->owner);
    if (add_entry(packing, folder, name, &info, err) < 0)
        return -1;
    if (!S_ISDIR(info.st_mode) || info.st_dev != packing->device)
        return 0;
    buf_putc(&packing->path, '/');
    return enter(packing, levels, folder, name, err);
}

static int open_writer(Packing *packing, Error *err)
{
    packing->writer = archive_write_new();
    packing->links = archive_entry_linkresolver_new();
    buf_puts(&packing->path, "./");
    if (!packing->writer || !packing->links)
        return fail_memory(err);
    archive_entry_linkresolver_set_strategy(packing->links, ARCHIVE_FORMAT_TAR);
    if (archive_write_set_format_pax(packing->writer) < 0 ||
        archive_write_set_options(packing->writer, "hdrcharset=BINARY") < 0 ||
        archive_write_open_fd(packing->writer, packing->output) < 0)
        return fail_to_write(packing, err);
    return 0;
}

static int read_owners(Packing *packing, Error *err)
{
    if (packing->source->owners_from)
        vec_each (folder, packing->source->owners_from)
            if (owned_layers_add(&packing->owned, *folder, err) < 0)
                return -1;
    return 0;
}

/* The whole of the child's life, so it frees nothing of the Packing. */
static int pack(void *context, Error *err)
{
    Packing *packing = context;
    close_fd(&packing->other_end);
    if (!subids_find(&packing->ids))
        packing->ids = (Subids){0};
    if (privileged_enter(err) < 0 || read_owners(packing, err) < 0)
        return -1;
    struct stat info;
    AUTO_CLOSE int top = open(packing->source->path, O_FOLDER | O_CLOEXEC);
    if (top < 0 || fstat(top, &info) < 0 || fstat(packing->source->skipped, &packing->skipped) < 0)
        return fail_to_read(packing, err);
    packing->device = info.st_dev;
    CLEANUP(levels_free) Levels levels = {0};
    if (open_writer(packing, err) < 0 || enter(packing, &levels, top, ".", err) < 0)
        return -1;
    while (levels.count > 0) {
        const Level *level = &levels.items[levels.count - 1];
        if (level->next == level->names.count)
            leave(&levels);
        else if (add_next(packing, &levels, err) < 0)
            return -1;
    }
    return archive_write_close(packing->writer) < 0 ? fail_to_write(packing, err) : 0;
}

static int judge_status(int status, Error *err)
{
    return status > 0 ? fail(err, "system", "reading the folder ended with status %d", status)
                      : status;
}

int pack_to_file(const PackSource *source, int file, Error *err)
{
    return judge_status(child_run(pack, &(Packing){source, file, -1}, err), err);
}

int packer_start(Packer *packer, const PackSource *source, Error *err)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return fail_errno(err, "make a pipe");
    AUTO_CLOSE int from = ends[0];
    AUTO_CLOSE int to = ends[1];
    if (child_start(&packer->child, pack, &(Packing){source, to, from}, err) < 0)
        return -1;
    packer->output = take_fd(&from);
    return 0;
}

int packer_finish(Packer *packer, Error *err)
{
    close_fd(&packer->output);
    int status = child_finish(&packer->child, err);
    return status == 128 + SIGPIPE ? 0 : judge_status(status, err);
}
