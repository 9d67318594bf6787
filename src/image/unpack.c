#include "image/unpack.h"

#include <archive_entry.h>
#include <fcntl.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include "base/io.h"
#include "base/path.h"
#include "base/tree.h"
#include "changes/layers.h"
#include "os/place.h"

enum {
    MAX_DEPTH = 256
};

/* What is applied at the end: a folder's mode and time, and any entry's owner. */
typedef struct {
    const char *path;
    size_t order;
    mode_t mode; /* with the type */
    uint32_t uid, gid;
    struct timespec times[2];
} Member;

typedef struct {
    Unpacking *job;
    struct archive *reader;
    int root;
    int parent; /* of the last entry, which the next one mostly shares */
    char parent_path[PATH_MAX];
    Arena arena;
    VEC(Member) deferred;
} Unpacker;

static void unpacker_free(Unpacker *unpacker)
{
    archive_read_free(unpacker->reader);
    close_fd(&unpacker->root);
    close_fd(&unpacker->parent);
    arena_free(&unpacker->arena);
    vec_free(&unpacker->deferred);
}

/* Paths */

/* Without "." and empty components; "" for the top. A leading slash means the image's own root. */
static int clean_path(const char *given, char path[PATH_MAX], Error *err)
{
    if (!given || strlen(given) >= PATH_MAX)
        return fail(err, "bad_layer", "a path is missing, or longer than %d bytes", PATH_MAX - 1);
    char *end = path;
    int depth = 0;
    for (const char *at = given; *(at += strspn(at, "/"));) {
        size_t length = strcspn(at, "/");
        if (length == 2 && starts_with(at, ".."))
            return fail(err, "bad_layer", "the path %.200s leads out with \"..\"", given);
        if (length != 1 || *at != '.') {
            if (depth++ > 0)
                *end++ = '/';
            end = mempcpy(end, at, length);
        }
        at += length;
    }
    *end = '\0';
    return depth > MAX_DEPTH
               ? fail(err, "bad_layer", "%.200s is more than %d folders deep", given, MAX_DEPTH)
               : 0;
}

static const char *last_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

static int open_subfolder(int parent, const char *name)
{
    return openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

static bool is_whiteout(const struct stat *info)
{
    return S_ISCHR(info->st_mode);
}

static int make_opaque(int parent, const char *name)
{
    AUTO_CLOSE int folder = open_subfolder(parent, name);
    return folder < 0 ? -1 : fsetxattr(folder, OPAQUE_ATTRIBUTE, "y", 1, 0);
}

/* Makes a folder for which the archive has had no entry. One over a whiteout starts empty. */
static int make_implied(Unpacker *unpacker, int parent, const char *name)
{
    struct stat info;
    bool exists = fstatat(parent, name, &info, AT_SYMLINK_NOFOLLOW) == 0;
    if (exists && !is_whiteout(&info)) {
        errno = S_ISLNK(info.st_mode) ? ELOOP : ENOTDIR;
        return -1;
    }
    unpacker->job->used.files++;
    if ((exists && unlinkat(parent, name, 0) < 0) || mkdirat(parent, name, 0755) < 0 ||
        fchmodat(parent, name, 0755, 0) < 0 || (exists && make_opaque(parent, name) < 0))
        return -1;
    return open_subfolder(parent, name);
}

static int open_folder_of(Unpacker *unpacker, const char *path, bool may_make)
{
    AUTO_CLOSE int folder = open_subfolder(unpacker->root, ".");
    for (char name[NAME_MAX + 2]; folder >= 0 && place_next_name(&path, name);) {
        AUTO_CLOSE int parent = folder;
        folder = open_subfolder(parent, name);
        if (folder < 0 && may_make)
            folder = make_implied(unpacker, parent, name);
    }
    return take_fd(&folder);
}

static int enter_parent(Unpacker *unpacker, const char *path, Error *err)
{
    size_t length = (size_t)(last_name(path) - path);
    if (unpacker->parent >= 0 && strlen(unpacker->parent_path) == length &&
        memcmp(unpacker->parent_path, path, length) == 0)
        return 0;
    close_fd(&unpacker->parent);
    *(char *)mempcpy(unpacker->parent_path, path, length) = '\0';
    unpacker->parent = open_folder_of(unpacker, path, true);
    if (unpacker->parent >= 0)
        return 0;
    if (errno == ELOOP || errno == ENOTDIR)
        return fail(err, "bad_layer", "%.200s would be written through a %s", path,
                    errno == ELOOP ? "symbolic link" : "file");
    return fail_errno(err, "make the folder of %.200s", path);
}

/* Entries */

static int spend(Unpacker *unpacker, uint64_t bytes, Error *err)
{
    Unpacking *job = unpacker->job;
    if (job->used.files > job->limit.files)
        return fail(err, "too_large", "it has too many files");
    if (bytes > job->limit.bytes - job->used.bytes)
        return fail(err, "too_large", "its files are too large");
    job->used.bytes += bytes;
    return 0;
}

/*
 * A whiteout hides only what lies below: what this layer has at that name stays. Where no lower
 * layer has the folder, overlayfs would list its whiteouts, unless it has an origin.
 */
static int make_whiteout(int parent, const char *name)
{
    if (mknodat(parent, name, S_IFCHR, 0) == 0)
        return fsetxattr(parent, ORIGIN_ATTRIBUTE, "", 0, 0);
    return errno == EEXIST && (make_opaque(parent, name) == 0 || errno == ENOTDIR) ? 0 : -1;
}

static int add_whiteout(int parent, const char *marker, Error *err)
{
    const char *name = marker + strlen(TAR_WHITEOUT);
    if (!*name || same(name, ".") || same(name, ".."))
        return fail(err, "bad_layer", "the whiteout \"%s\" names no file", marker);
    if ((same(marker, TAR_OPAQUE) ? make_opaque(parent, ".") : make_whiteout(parent, name)) < 0)
        return fail_errno(err, "store the whiteout %s in the state folder", marker);
    return 0;
}

static bool is_zero(const char *data, size_t size)
{
    return size == 0 || (data[0] == 0 && memcmp(data, data + 1, size - 1) == 0);
}

/* Runs of zeros become holes. The caller has paid for `size` bytes, and no more are written. */
static int write_content(struct archive *reader, int file, int64_t size, Error *err)
{
    int64_t end = 0;
    for (;;) {
        const void *data;
        size_t count;
        la_int64_t offset;
        int status = archive_read_data_block(reader, &data, &count, &offset);
        if (status == ARCHIVE_EOF)
            return end == size || ftruncate(file, size) == 0 ? 0 : fail_errno(err, "write it");
        if (status != ARCHIVE_OK)
            return fail(err, "bad_layer", "%s", archive_problem(reader));
        if (offset < 0 || offset > size || count > (uint64_t)(size - offset))
            return fail(err, "bad_layer", "it is longer than its header says");
        if (is_zero(data, count))
            continue;
        if ((offset != end && lseek(file, offset, SEEK_SET) < 0) ||
            write_all(file, data, count) < 0)
            return fail_errno(err, "write it");
        end = offset + (int64_t)count;
    }
}

static int create_file(const Unpacker *unpacker, const Member *entry)
{
    return openat(unpacker->parent, last_name(entry->path), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                  entry->mode & 01777);
}

static int add_file(Unpacker *unpacker, const Member *entry, int64_t size, Error *err)
{
    if (spend(unpacker, (uint64_t)size, err) < 0)
        return -1;
    AUTO_CLOSE int file = create_file(unpacker, entry);
    if (file < 0)
        return fail_errno(err, "make it");
    if (write_content(unpacker->reader, file, size, err) < 0)
        return -1;
    return futimens(file, entry->times) < 0 ? fail_errno(err, "set its time") : 0;
}

/* A link would tie two layers together, so it is a copy, as overlayfs itself would make. */
static int copy_from_lower(Unpacker *unpacker, Member entry, const char *target, Error *err)
{
    struct stat info;
    AUTO_CLOSE int source = lower_open(unpacker->job, target);
    if (source < 0 || fstat(source, &info) < 0)
        return fail_errno_as(err, "bad_layer", "link it to the image's %.200s", target);
    unpacker->job->uses_lower = true;
    if (spend(unpacker, (uint64_t)info.st_size, err) < 0)
        return -1;
    entry.mode = info.st_mode;
    AUTO_CLOSE int file = create_file(unpacker, &entry);
    ssize_t count = file < 0 ? -1 : 1;
    while (count > 0)
        count = sendfile(file, source, NULL, GIB);
    if (count < 0 || futimens(file, (struct timespec[]){info.st_mtim, info.st_mtim}) < 0)
        return fail_errno(err, "copy %.200s", target);
    return 0;
}

static int add_hard_link(Unpacker *unpacker, const Member *entry, const char *target, Error *err)
{
    AUTO_CLOSE int folder = open_folder_of(unpacker, target, false);
    struct stat info;
    bool is_here =
        folder >= 0 && fstatat(folder, last_name(target), &info, AT_SYMLINK_NOFOLLOW) == 0;
    if (is_here ? is_whiteout(&info) : errno == ENOENT)
        return copy_from_lower(unpacker, *entry, target, err);
    if (is_here &&
        linkat(folder, last_name(target), unpacker->parent, last_name(entry->path), 0) == 0)
        return 0;
    return fail_errno_as(err, "bad_layer", "link it to the image's %.200s", target);
}

static int add_link_or_fifo(int parent, const Member *entry, const char *target, Error *err)
{
    const char *name = last_name(entry->path);
    int made = S_ISLNK(entry->mode) ? symlinkat(target ?: "", parent, name)
                                    : mkfifoat(parent, name, entry->mode & 0777);
    if (made < 0 || utimensat(parent, name, entry->times, AT_SYMLINK_NOFOLLOW) < 0)
        return fail_errno(err, "make it");
    return 0;
}

/* `replaces`: this layer had something else there, which hid the lower layers' folder. */
static int add_folder(int parent, const char *name, bool replaces, Error *err)
{
    if ((mkdirat(parent, name, 0700) < 0 && errno != EEXIST) ||
        (replaces && make_opaque(parent, name) < 0))
        return fail_errno(err, "make it");
    return 0;
}

/* A later entry replaces an earlier one, unless both are folders. Returns 1 if it does. */
static int clear_place(int parent, const Member *entry, Error *err)
{
    struct stat info;
    const char *name = last_name(entry->path);
    if (fstatat(parent, name, &info, AT_SYMLINK_NOFOLLOW) < 0 ||
        (S_ISDIR(info.st_mode) && S_ISDIR(entry->mode)))
        return 0;
    return tree_remove(parent, name) < 0 ? fail_errno(err, "replace it") : 1;
}

static int place_entry(Unpacker *unpacker, Member entry, struct archive_entry *header, Error *err)
{
    char target[PATH_MAX] = "";
    const char *linked = archive_entry_hardlink(header);
    if (linked && clean_path(linked, target, err) < 0)
        return -1;
    /* GNU tar writes this for a file that it is given twice. */
    if (same(target, entry.path))
        return 0;
    int replaces = clear_place(unpacker->parent, &entry, err);
    if (replaces < 0)
        return -1;
    if (replaces || S_ISDIR(entry.mode) || entry.uid || entry.gid) {
        entry.path = arena_copy(&unpacker->arena, entry.path);
        if (unpacker->arena.failed || !vec_push(&unpacker->deferred, entry))
            return fail_memory(err);
    }
    if (linked)
        return add_hard_link(unpacker, &entry, target, err);
    if (S_ISDIR(entry.mode))
        return add_folder(unpacker->parent, last_name(entry.path), replaces, err);
    if (S_ISREG(entry.mode))
        return add_file(unpacker, &entry, archive_entry_size(header), err);
    return add_link_or_fifo(unpacker->parent, &entry, archive_entry_symlink(header), err);
}

static bool is_id(int64_t id)
{
    return id >= 0 && id < UINT32_MAX;
}

/* Devices and sockets are left out, and so are all extended attributes. */
static int add_entry(Unpacker *unpacker, struct archive_entry *header, Error *err)
{
    char path[PATH_MAX];
    unpacker->job->used.files++;
    if (spend(unpacker, 0, err) < 0 || clean_path(archive_entry_pathname(header), path, err) < 0)
        return -1;
    mode_t type = archive_entry_hardlink(header) ? S_IFREG : archive_entry_filetype(header);
    bool is_marker = starts_with(last_name(path), TAR_WHITEOUT);
    if (!*path || !(is_marker || S_ISREG(type) || S_ISDIR(type) || S_ISLNK(type) || S_ISFIFO(type)))
        return 0;
    if (enter_parent(unpacker, path, err) < 0)
        return -1;
    if (is_marker)
        return add_whiteout(unpacker->parent, last_name(path), err);

    int64_t uid = archive_entry_uid(header);
    int64_t gid = archive_entry_gid(header);
    if (!is_id(uid) || !is_id(gid))
        return fail(err, "bad_layer", "%.200s has an impossible owner", path);
    long nanoseconds = archive_entry_mtime_nsec(header);
    struct timespec time = {archive_entry_mtime(header), nanoseconds};
    Member entry = {path,
                    unpacker->deferred.count,
                    type | archive_entry_perm(header),
                    (uint32_t)uid,
                    (uint32_t)gid,
                    {time, time}};
    return place_entry(unpacker, entry, header, err) < 0 ? with_context(err, "%.200s", path) : 0;
}

/* The end */

/* Children come before their folders, and at one path the latest entry comes first. */
static int compare_entries(const void *a, const void *b)
{
    const Member *first = a;
    const Member *second = b;
    return strcmp(second->path, first->path) ?: (first->order < second->order ? 1 : -1);
}

static int finish_entry(Unpacker *unpacker, const Member *entry, Buf *owners, Error *err)
{
    struct stat info;
    const char *name = last_name(entry->path);
    AUTO_CLOSE int parent = open_folder_of(unpacker, entry->path, false);
    /* A later entry may have replaced a folder above it. */
    if (parent < 0 || fstatat(parent, name, &info, AT_SYMLINK_NOFOLLOW) < 0)
        return errno == ENOENT || errno == ENOTDIR ? 0
                                                   : fail_errno(err, "find %.200s", entry->path);
    if (entry->uid || entry->gid)
        buf_printf(owners, "%u %u %s%c", entry->uid, entry->gid, entry->path, '\0');
    if (!S_ISDIR(info.st_mode) || !S_ISDIR(entry->mode))
        return 0;
    AUTO_CLOSE int folder = open_subfolder(parent, name);
    if (folder < 0 || futimens(folder, entry->times) < 0 || fchmod(folder, entry->mode & 03777) < 0)
        return fail_errno(err, "set the mode of %.200s", entry->path);
    return 0;
}

static int finish(Unpacker *unpacker, Error *err)
{
    AUTO_BUF Buf owners = {0};
    const char *last = "";
    vec_sort(&unpacker->deferred, compare_entries);
    vec_each (entry, &unpacker->deferred) {
        if (!same(entry->path, last) && finish_entry(unpacker, entry, &owners, err) < 0)
            return -1;
        last = entry->path;
    }
    if (owners.failed)
        return fail_memory(err);
    if (owners.size &&
        place_write(unpacker->job->folder, IMAGE_LAYER_OWNERS, owners.data, owners.size) < 0)
        return fail_errno(err, "store the owners");
    return 0;
}

int unpack(int input, Unpacking *unpacking, Error *err)
{
    CLEANUP(unpacker_free) Unpacker unpacker = {unpacking, archive_read_new(), -1, -1};
    if (!unpacker.reader)
        return fail_memory(err);
    if (mkdirat(unpacking->folder, IMAGE_LAYER_ROOT, 0755) < 0 ||
        (unpacker.root = open_subfolder(unpacking->folder, IMAGE_LAYER_ROOT)) < 0)
        return fail_errno(err, "make the layer's folder");
    archive_read_support_format_tar(unpacker.reader);
    archive_read_support_format_empty(unpacker.reader);

    /* In the C locale a name that is not ASCII brings a warning, and keeps its bytes. */
    int status = archive_read_open_fd(unpacker.reader, input, 64 * KIB);
    while (status == ARCHIVE_OK || status == ARCHIVE_WARN) {
        struct archive_entry *header;
        status = archive_read_next_header(unpacker.reader, &header);
        if ((status == ARCHIVE_OK || status == ARCHIVE_WARN) &&
            add_entry(&unpacker, header, err) < 0)
            return -1;
    }
    if (status != ARCHIVE_EOF)
        return fail(err, "bad_layer", "cannot read it as a tar archive: %s",
                    archive_problem(unpacker.reader));
    return finish(&unpacker, err);
}
