#include "helper/builtin/bundle.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>

#include "base/io.h"
#include "base/tree.h"
#include "wire/stream.h"

static int blame(const char *path)
{
    int saved = errno;
    best_effort(write_all(STDERR_FILENO, path, strlen(path)));
    errno = saved;
    return -1;
}

static int make_parents(int folder, const char *path)
{
    const char *slash = strrchr(path, '/');
    AUTO_FREE char *parent = slash ? strndup(path, (size_t)(slash - path)) : NULL;
    return parent ? tree_make(folder, parent, 0777) : -1;
}

/* Always a new file, so that no name leads to a device, a pipe or something in /proc. */
static int put_file(int folder, const BundleFile *file)
{
    const int flags = O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC;
    AUTO_CLOSE int fd = openat(folder, file->path, flags, 0666);
    if (fd < 0 && ((errno == ENOENT && make_parents(folder, file->path) == 0) ||
                   (errno == EEXIST && unlinkat(folder, file->path, 0) == 0)))
        fd = openat(folder, file->path, flags, 0666);
    return fd < 0 ? -1 : write_all(fd, file->data, file->size);
}

int bundle_unpack(const char *folder, Unpacker bundle)
{
    if (tree_make(AT_FDCWD, folder, 0777) < 0)
        return blame(folder);
    AUTO_CLOSE int top = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (top < 0)
        return blame(folder);
    for (BundleFile file; bundle_next(&bundle, &file);)
        if (put_file(top, &file) < 0)
            return blame(file.path);
    errno = EBADMSG;
    return bundle.failed ? -1 : 0;
}

int builtin_bundle_put(const char *const *argv)
{
    signal(SIGXFSZ, SIG_IGN);
    AUTO_BUF Buf bundle = {0};
    if (read_all(STREAM_FD, &bundle, SIZE_MAX / 2) < 0 ||
        bundle_unpack(argv[1], unpack_start(&bundle)) < 0)
        return errno;
    return 0;
}

typedef struct {
    size_t room;
    int problem; /* the first errno that the host should hear of */
} Packer;

/* So that a file which is too large costs no reading. */
static int check_size(const char *path, size_t room)
{
    struct stat info;
    if (stat(path, &info) < 0)
        return -1;
    errno = EFBIG;
    return S_ISREG(info.st_mode) && (uint64_t)info.st_size > room ? -1 : 0;
}

static void get_file(Packer *packer, const char *path)
{
    AUTO_BUF Buf content = {0};
    if (check_size(path, packer->room) < 0 ||
        read_file_at(AT_FDCWD, path, &content, packer->room) < 0) {
        if ((errno == EFBIG || errno == ENOMEM) && !packer->problem) {
            packer->problem = errno;
            blame(path);
        }
        return;
    }
    packer->room -= content.size;
    AUTO_BUF Buf entry = {0};
    bundle_add(&entry, path, buf_text(&content), content.size);
    if (entry.failed || stream_write(STREAM_FD, entry.data, entry.size) < 0)
        packer->problem = entry.failed ? ENOMEM : errno;
}

int builtin_bundle_get(const char *const *argv)
{
    Packer packer = {.room = strtoull(argv[1], NULL, 10)};
    for (const char *const *path = argv + 2; *path; path++)
        get_file(&packer, *path);
    return packer.problem;
}
