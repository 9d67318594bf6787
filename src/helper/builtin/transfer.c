#include "helper/builtin/transfer.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>

#include "base/io.h"
#include "base/path.h"
#include "helper/builtin/draft.h"
#include "wire/bundle.h"
#include "wire/stream.h"

typedef struct {
    BundleHead head;
    char name[NAME_MAX + 1];
} Entry;

static int refuse(int errnum)
{
    errno = errnum;
    return -1;
}

const char *transfer_name(Arena *arena, const char *path)
{
    size_t length = strlen(path);
    while (length > 0 && path[length - 1] == '/')
        length--;
    const char *name = path_name(arena_slice(arena, path, length));
    return !*name || same(name, "..") ? "." : name;
}

typedef int (*EntryStep)(Transfer *transfer, int folder, const Entry *entry);

/* Keeps `place` and `depth` up to date around one entry of a folder. */
static int step_into(Transfer *transfer, int folder, const Entry *entry, EntryStep step)
{
    size_t above = transfer->place.size;
    buf_printf(&transfer->place, "/%s", entry->name);
    if (transfer->place.failed)
        return refuse(ENOMEM);
    if (++transfer->depth > TRANSFER_MAX_DEPTH)
        return refuse(ENAMETOOLONG);
    if (step(transfer, folder, entry) < 0)
        return -1;
    transfer->depth--;
    buf_resize(&transfer->place, above);
    return 0;
}

static int name_entry(Entry *entry, const char *name)
{
    *entry = (Entry){0};
    if (strlen(name) > NAME_MAX)
        return refuse(ENAMETOOLONG);
    entry->head.name_size = (uint16_t)(strlen(name) + 1);
    memcpy(entry->name, name, entry->head.name_size);
    return 0;
}

static int write_entry(const Transfer *transfer, const Entry *entry)
{
    return stream_write(transfer->socket, entry, sizeof entry->head + entry->head.name_size);
}

/* The name ends with a NUL whatever was sent. */
static int read_entry(const Transfer *transfer, Entry *entry)
{
    *entry = (Entry){0};
    if (stream_read(transfer->socket, &entry->head, sizeof entry->head) < 0)
        return -1;
    if (entry->head.name_size > sizeof entry->name)
        return refuse(EPROTO);
    if (stream_read(transfer->socket, entry->name, entry->head.name_size) < 0)
        return -1;
    return entry->name[NAME_MAX] ? refuse(EPROTO) : 0;
}

static int send_entry(Transfer *transfer, int folder, const Entry *named);

static int send_children(Transfer *transfer, int folder)
{
    if (transfer->depth == 0 &&
        stream_read(transfer->socket, transfer->copy, sizeof transfer->copy) < 0)
        return -1;
    AUTO_DIR DIR *listing = open_listing(folder, ".");
    if (!listing)
        return -1;
    Entry entry;
    for (struct dirent *child; (child = next_entry(listing));)
        if (name_entry(&entry, child->d_name) < 0 ||
            step_into(transfer, folder, &entry, send_entry) < 0)
            return -1;
    return write_entry(transfer, &(Entry){0});
}

static int send_link(Transfer *transfer, int folder, Entry *entry)
{
    AUTO_FREE char *text = malloc(PATH_MAX);
    ssize_t size = text ? readlinkat(folder, entry->name, text, PATH_MAX - 1) : -1;
    entry->head.text_size = (uint16_t)size;
    if (size < 0 || write_entry(transfer, entry) < 0)
        return -1;
    return stream_write(transfer->socket, text, (size_t)size);
}

static int send_entry(Transfer *transfer, int folder, const Entry *named)
{
    struct stat info;
    if (fstatat(folder, named->name, &info, AT_SYMLINK_NOFOLLOW) < 0)
        return errno == ENOENT && transfer->depth > 0 ? 0 : -1;
    Entry entry = *named;
    entry.head.mode = info.st_mode;
    entry.head.seconds = info.st_mtim.tv_sec;
    entry.head.nanoseconds = info.st_mtim.tv_nsec;
    if (S_ISLNK(info.st_mode))
        return send_link(transfer, folder, &entry);
    if (!S_ISREG(info.st_mode) && !S_ISDIR(info.st_mode))
        return transfer->depth > 0 ? 0 : refuse(ENODEV);
    /* A folder may be copied to a place within itself, which both ends see. */
    if (transfer->depth > 0 && (uint64_t)info.st_dev == transfer->copy[0] &&
        info.st_ino == transfer->copy[1])
        return 0;

    int flags = O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;
    AUTO_CLOSE int fd = openat(folder, entry.name, flags);
    if (fd < 0 || write_entry(transfer, &entry) < 0)
        return -1;
    return S_ISDIR(info.st_mode) ? send_children(transfer, fd)
                                 : stream_send_file(transfer->socket, fd);
}

int transfer_send(Transfer *transfer, int folder, const char *name)
{
    Entry entry;
    return name_entry(&entry, name) < 0 ? -1 : send_entry(transfer, folder, &entry);
}

static void set_time(int fd, const Entry *entry)
{
    struct timespec times[] = {{.tv_nsec = UTIME_OMIT},
                               {entry->head.seconds, entry->head.nanoseconds}};
    best_effort(futimens(fd, times));
}

static int check_replaceable(int folder, const char *name)
{
    struct stat info;
    if (fstatat(folder, name, &info, AT_SYMLINK_NOFOLLOW) < 0)
        return errno == ENOENT ? 0 : -1;
    if (S_ISREG(info.st_mode) || S_ISLNK(info.st_mode))
        return 0;
    return refuse(S_ISDIR(info.st_mode) ? EISDIR : ENODEV);
}

static int receive_file(Transfer *transfer, int folder, const Entry *entry)
{
    AUTO_DRAFT Draft draft = {-1};
    if (check_replaceable(folder, entry->name) < 0 ||
        draft_open(&draft, folder, entry->head.mode & 0777) < 0 ||
        stream_receive_file(transfer->socket, draft.fd) < 0)
        return -1;
    set_time(draft.fd, entry);
    return draft_commit(&draft, entry->name);
}

static int receive_link(Transfer *transfer, int folder, const Entry *entry)
{
    if (entry->head.text_size >= PATH_MAX)
        return refuse(EPROTO);
    AUTO_FREE char *text = calloc(entry->head.text_size + 1, 1);
    if (!text || stream_read(transfer->socket, text, entry->head.text_size) < 0 ||
        check_replaceable(folder, entry->name) < 0)
        return -1;
    unlinkat(folder, entry->name, 0);
    return symlinkat(text, folder, entry->name);
}

static int receive_entry(Transfer *transfer, int folder, const Entry *entry);

static bool is_plain_name(const Entry *entry)
{
    const char *name = entry->name;
    return *name && !strchr(name, '/') && !same(name, ".") && !same(name, "..");
}

static int receive_children(Transfer *transfer, int folder)
{
    Entry child;
    while (read_entry(transfer, &child) == 0) {
        if (child.head.mode == 0)
            return 0;
        if (!is_plain_name(&child))
            return refuse(EPROTO);
        if (step_into(transfer, folder, &child, receive_entry) < 0)
            break;
    }
    return -1;
}

static int receive_folder(Transfer *transfer, int parent, const Entry *entry)
{
    bool made = mkdirat(parent, entry->name, (entry->head.mode & 0777) | 0700) == 0;
    if (!made && errno != EEXIST)
        return -1;
    AUTO_CLOSE int folder =
        openat(parent, entry->name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    struct stat info;
    if (folder < 0 || fstat(folder, &info) < 0)
        return -1;
    uint64_t identity[] = {info.st_dev, info.st_ino};
    if ((transfer->depth == 0 && stream_write(transfer->socket, identity, sizeof identity) < 0) ||
        receive_children(transfer, folder) < 0)
        return -1;
    if (made) {
        best_effort(fchmod(folder, info.st_mode & (entry->head.mode | 077) & 0777));
        set_time(folder, entry);
    }
    return 0;
}

static int receive_entry(Transfer *transfer, int folder, const Entry *entry)
{
    if (S_ISREG(entry->head.mode))
        return receive_file(transfer, folder, entry);
    if (S_ISDIR(entry->head.mode))
        return receive_folder(transfer, folder, entry);
    return S_ISLNK(entry->head.mode) ? receive_link(transfer, folder, entry) : refuse(EPROTO);
}

int transfer_receive(Transfer *transfer, int folder, const char *name)
{
    Entry sent;
    Entry top;
    if (read_entry(transfer, &sent) < 0 || name_entry(&top, name) < 0)
        return -1;
    memcpy(sent.name, top.name, sizeof sent.name);
    /* Senders resolve the top. A link there would be followed by whoever opens the copy. */
    return S_ISLNK(sent.head.mode) ? refuse(EPROTO) : receive_entry(transfer, folder, &sent);
}
