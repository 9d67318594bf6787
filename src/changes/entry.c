#include "changes/entry.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <sha1.h>
#include <stdio.h>
#include <sys/xattr.h>
#include <time.h>

#include "base/io.h"
#include "base/random.h"
#include "base/replace.h"
#include "os/linux/syscalls.h"

enum {
    NANOSECONDS = 1000000000,
    READ_SIZE = 32 * 1024,
};

Time time_from(struct timespec time)
{
    const Time limit = INT64_MAX / NANOSECONDS - 1;
    return MAX(MIN(time.tv_sec, limit), -limit) * NANOSECONDS + time.tv_nsec;
}

Time time_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return time_from(now);
}

struct timespec time_spec(Time time)
{
    Time rest = (time % NANOSECONDS + NANOSECONDS) % NANOSECONDS;
    return (struct timespec){.tv_sec = (time - rest) / NANOSECONDS, .tv_nsec = rest};
}

Facts facts_from(const struct stat *info)
{
    bool folder = S_ISDIR(info->st_mode);
    return (Facts){
        .mode = info->st_mode,
        .uid = info->st_uid,
        .gid = info->st_gid,
        .linked = !folder && info->st_nlink > 1,
        .size = folder ? 0 : (uint64_t)info->st_size,
        .inode = info->st_ino,
        .modified = time_from(info->st_mtim),
        .changed = time_from(info->st_ctim),
    };
}

int facts_at(int dir, const char *name, Facts *out)
{
    struct stat info;
    *out = (Facts){0};
    if (fstatat(dir, name, &info, AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH) < 0)
        return errno == ENOENT ? 0 : -1;
    *out = facts_from(&info);
    return 0;
}

const char *relative_join(Arena *arena, const char *folder, const char *name)
{
    return arena_printf(arena, "%s%s%s", folder, *folder && *name ? "/" : "", name);
}

const char *relative_parent(Arena *arena, const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? arena_slice(arena, path, (size_t)(slash - path)) : "";
}

bool relative_within(const char *path, const char *folder)
{
    size_t length = strlen(folder);
    return length == 0 ||
           (strncmp(path, folder, length) == 0 && (path[length] == '\0' || path[length] == '/'));
}

static int open_resolving(int dir, const char *path, int flags, uint64_t resolve)
{
    struct open_how how = {.flags = (uint64_t)flags | O_CLOEXEC, .resolve = resolve};
    return openat2(dir, *path ? path : ".", &how, sizeof how);
}

int open_plainly(int dir, const char *path, int flags)
{
    return open_resolving(dir, path, flags, RESOLVE_NO_SYMLINKS);
}

int open_top(const char *path)
{
    return open_plainly(AT_FDCWD, path, O_PATH | O_DIRECTORY);
}

int open_beneath(int top, const char *path, int flags)
{
    return open_resolving(top, path, flags,
                          RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS | RESOLVE_NO_XDEV);
}

int open_parent(int top, const char *path)
{
    const char *slash = strrchr(path, '/');
    /* openat2 does not see the last component, so ".." there is refused by hand. */
    errno = EXDEV;
    if (same(slash ? slash + 1 : path, ".."))
        return -1;
    AUTO_FREE char *parent = strndup(path, slash ? (size_t)(slash - path) : 0);
    return parent ? open_beneath(top, parent, O_PATH | O_DIRECTORY) : -1;
}

bool is_missing(int errnum)
{
    return errnum == ENOENT || errnum == ENOTDIR || errnum == ELOOP;
}

int content_open(int dir, const char *name, mode_t type)
{
    int flags = S_ISLNK(type) ? O_PATH : O_RDONLY | O_NONBLOCK | O_NOCTTY;
    AUTO_CLOSE int fd = openat(dir, name, flags | O_NOFOLLOW | O_CLOEXEC);
    struct stat info;
    if (fd < 0 || fstat(fd, &info) < 0)
        return -1;
    errno = EINVAL;
    return same_type(info.st_mode, type) && (S_ISREG(type) || S_ISLNK(type)) ? take_fd(&fd) : -1;
}

int content_read(int fd, mode_t type, Buf *out, size_t limit)
{
    if (!S_ISLNK(type))
        return read_all(fd, out, limit);
    char text[PATH_MAX];
    ssize_t length = readlinkat(fd, "", text, sizeof text);
    if (length < 0)
        return -1;
    buf_add(out, text, (size_t)length);
    errno = ENOMEM;
    return out->failed ? -1 : 0;
}

static ssize_t read_block(int fd, mode_t type, char *block, off_t offset)
{
    if (S_ISLNK(type))
        return offset ? 0 : readlinkat(fd, "", block, READ_SIZE);
    return TEMP_FAILURE_RETRY(pread(fd, block, READ_SIZE, offset));
}

/* Where data starts again; `end` if only a hole is left. */
static off_t next_data(int fd, off_t offset, off_t end)
{
    off_t found = lseek(fd, offset, SEEK_DATA);
    return found >= 0 ? found : errno == ENXIO ? end : offset;
}

int content_equal(int a, int b, mode_t type)
{
    struct stat about_a;
    struct stat about_b;
    if (fstat(a, &about_a) < 0 || fstat(b, &about_b) < 0)
        return -1;
    off_t end = about_a.st_size;
    if (about_b.st_size != end)
        return 0;

    char first[READ_SIZE];
    char second[READ_SIZE];
    for (off_t offset = 0; offset < end;) {
        ssize_t count = read_block(a, type, first, offset);
        ssize_t other = read_block(b, type, second, offset);
        if (count < 0 || other < 0)
            return -1;
        if (count == 0 || count != other || memcmp(first, second, (size_t)count) != 0)
            return 0;
        offset += count;
        if (offset < end) {
            off_t in_a = next_data(a, offset, end);
            off_t in_b = next_data(b, offset, end);
            offset = MIN(in_a, in_b);
        }
    }
    return 1;
}

uint64_t content_hash(int fd, mode_t type)
{
    SHA1_CTX hash;
    SHA1Init(&hash);
    char block[READ_SIZE];
    ssize_t count;
    for (off_t offset = 0; (count = read_block(fd, type, block, offset)); offset += count) {
        if (count < 0 || offset >= CONTENT_MAX_HASHED)
            return 0;
        SHA1Update(&hash, (const uint8_t *)block, (size_t)count);
    }
    uint8_t digest[SHA1_DIGEST_LENGTH];
    SHA1Final(digest, &hash);
    uint64_t number = 0;
    for (size_t i = 0; i < sizeof number; i++)
        number = number << 8 | digest[i];
    return number ?: 1;
}

/* copy_file_range shares blocks where it can, but fails between some file systems. */
static ssize_t copy_some(int from, int to, off_t offset, size_t size)
{
    off_t source = offset;
    off_t target = offset;
    ssize_t count = copy_file_range(from, &source, to, &target, size, 0);
    if (count > 0 || (count < 0 && (errno == ENOSPC || errno == EDQUOT)))
        return count;
    char block[READ_SIZE];
    count = read_block(from, S_IFREG, block, offset);
    return count <= 0 ? count : TEMP_FAILURE_RETRY(pwrite(to, block, (size_t)count, offset));
}

static int copy_data(int from, int to)
{
    struct stat info;
    if (fstat(from, &info) < 0)
        return -1;
    off_t end = info.st_size;
    off_t copied = 0;
    while (copied < end) {
        off_t offset = next_data(from, copied, end);
        if (offset >= end)
            return ftruncate(to, end);
        off_t hole = lseek(from, offset, SEEK_HOLE);
        ssize_t count = copy_some(from, to, offset, (size_t)((hole > 0 ? hole : end) - offset));
        if (count <= 0)
            return (int)count;
        copied = offset + count;
    }
    return 0;
}

int content_copy(int from, mode_t type, int dir, const char *name)
{
    if (S_ISLNK(type)) {
        AUTO_BUF Buf text = {0};
        if (content_read(from, type, &text, PATH_MAX) < 0 || symlinkat(text.data, dir, name) < 0)
            return -1;
        return content_open(dir, name, type);
    }
    AUTO_CLOSE int to = openat(dir, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return to < 0 || copy_data(from, to) < 0 ? -1 : take_fd(&to);
}

typedef void AttributeVisitor(void *context, const char *name, const char *value, size_t size);

/* File capabilities and IMA checksums, in security.*, vouch for the old content only. */
static void each_attribute(int file, AttributeVisitor *visit, void *context)
{
    bool has_any = flistxattr(file, NULL, 0) > 0;
    AUTO_FREE char *names = has_any ? malloc(XATTR_LIST_MAX + XATTR_SIZE_MAX) : NULL;
    ssize_t size = names ? flistxattr(file, names, XATTR_LIST_MAX) : 0;
    for (ssize_t at = 0; at < size; at += (ssize_t)strlen(names + at) + 1) {
        const char *name = names + at;
        if (starts_with(name, "security.") && !same(name, "security.selinux"))
            continue;
        ssize_t length = fgetxattr(file, name, names + XATTR_LIST_MAX, XATTR_SIZE_MAX);
        if (length >= 0)
            visit(context, name, names + XATTR_LIST_MAX, (size_t)length);
    }
}

static void set_attribute(void *file, const char *name, const char *value, size_t size)
{
    best_effort(fsetxattr(*(int *)file, name, value, size, 0));
}

void entry_copy_attributes(int from, int to)
{
    each_attribute(from, set_attribute, &to);
}

static void add_attribute(void *all, const char *name, const char *value, size_t size)
{
    buf_printf(all, "%zu %s%c", size, name, '\0');
    buf_add(all, value, size);
}

bool entry_has_same_attributes(int a, int b)
{
    AUTO_BUF Buf first = {0};
    AUTO_BUF Buf second = {0};
    each_attribute(a, add_attribute, &first);
    each_attribute(b, add_attribute, &second);
    return !first.failed && !second.failed && first.size == second.size &&
           memcmp(buf_text(&first), buf_text(&second), first.size) == 0;
}

mode_t mode_for_copy(int copy, const Facts *original)
{
    Facts facts;
    bool same_owner =
        facts_at(copy, "", &facts) == 0 && facts.uid == original->uid && facts.gid == original->gid;
    return same_owner ? original->mode & 07777 : permissions(original->mode);
}

int replace_file(int dir, const char *name, const Buf *content, bool durable)
{
    /* Writers hold a lock, so one draft name is enough. A stale draft is removed first. */
    static const char draft[] = ".draft";
    errno = ENOMEM;
    if (content->failed || (unlinkat(dir, draft, 0) < 0 && errno != ENOENT))
        return -1;
    if (replace_at(dir, name, content, (Replacement){draft, 0600, .flush = durable}) < 0)
        return -1;
    if (!durable)
        return 0;
    AUTO_CLOSE int folder = openat(dir, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return folder < 0 ? -1 : fsync(folder);
}

Token token_new(void)
{
    Token token;
    snprintf(token.text, sizeof token.text, "%016" PRIx64, random_for_name());
    return token;
}

Token token_from(const char *text)
{
    Token token = {0};
    if (is_token(text))
        memcpy(token.text, text, sizeof token.text);
    return token;
}

bool is_token(const char *text)
{
    size_t length = sizeof(Token) - 1;
    return text && strspn(text, "0123456789abcdef") == length && text[length] == '\0';
}
