#include "changes/unlock.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>

#include "base/io.h"
#include "base/path.h"

/* A symbolic link in the holder, named after the inode, whose text is the mode and the path. */
#define NOTE_PREFIX "lent-"

typedef struct {
    char text[32];
} NoteName;

static NoteName note_name(uint64_t inode)
{
    NoteName name;
    snprintf(name.text, sizeof name.text, NOTE_PREFIX "%" PRIu64, inode);
    return name;
}

static mode_t with_rights(mode_t mode)
{
    return (mode & 07777) | (S_ISDIR(mode) ? S_IRUSR | S_IXUSR : S_IRUSR);
}

void opened_close(Opened *opened)
{
    int saved = errno;
    if (opened->unlocked && opened->fd >= 0 && fchmod(opened->fd, opened->mode & 07777) == 0)
        best_effort(unlinkat(opened->holder, note_name(opened->unlocked).text, 0));
    close_fd(&opened->fd);
    free(TAKE(opened->path));
    errno = saved;
}

/* Takes the descriptor of a folder, and gives it back only if that can be searched. */
static int if_searchable(int folder)
{
    struct stat info;
    if (folder >= 0 && fstatat(folder, ".", &info, 0) < 0)
        close_fd(&folder);
    return folder;
}

static int open_as_it_is(int dir, const char *name, mode_t type)
{
    if (!S_ISDIR(type))
        return content_open(dir, name, type);
    return if_searchable(openat(dir, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
}

static int add_rights(int dir, const char *name, Opened *opened)
{
    Facts facts;
    if (facts_at(dir, name, &facts) < 0)
        return -1;
    char note[PATH_MAX];
    snprintf(note, sizeof note, "%o %s", (unsigned)facts.mode, opened->path);
    /* Reading must work on a full disk too. */
    best_effort(symlinkat(note, opened->holder, note_name(facts.inode).text));
    opened->unlocked = facts.inode;
    opened->mode = facts.mode;
    return fchmodat(dir, name, with_rights(facts.mode), AT_SYMLINK_NOFOLLOW);
}

Opened unlock_child(const Opened *folder, const char *name, mode_t type)
{
    Opened child = {-1, folder->holder, NULL, folder->may_unlock};
    Buf path = {0};
    buf_printf(&path, "%s%s%s", folder->path ?: "", folder->path ? "/" : "", name);
    errno = ENOMEM;
    if (!(child.path = buf_take(&path)))
        return child;
    child.fd = open_as_it_is(folder->fd, name, type);
    if (child.fd < 0 && errno == EACCES && child.may_unlock &&
        add_rights(folder->fd, name, &child) == 0)
        child.fd = open_as_it_is(folder->fd, name, type);
    return child;
}

static Opened open_step_by_step(int holder, char *path)
{
    Opened here = {fcntl(holder, F_DUPFD_CLOEXEC, 0), holder, NULL, true};
    char *rest = NULL;
    for (const char *name = strtok_r(path, "/", &rest); name && here.fd >= 0;
         name = strtok_r(NULL, "/", &rest)) {
        Opened next = unlock_child(&here, name, S_IFDIR);
        opened_close(&here);
        here = next;
    }
    return here;
}

Opened unlock_folder(int holder, const char *path, bool may_unlock)
{
    AUTO_FREE char *copy = strdup(path);
    int fd = copy ? if_searchable(open_beneath(holder, path, O_RDONLY | O_DIRECTORY)) : -1;
    if (fd < 0 && errno == EACCES && may_unlock)
        return open_step_by_step(holder, copy);
    return (Opened){fd, holder, TAKE(copy), may_unlock};
}

/* Does nothing if the sandbox has since removed the file or changed its mode. */
static void restore_mode(int holder, const char *name)
{
    char note[PATH_MAX] = "";
    char *path = note;
    best_effort(readlinkat(holder, name, note, sizeof note - 1));
    mode_t mode = (mode_t)strtoul(note, &path, 8);
    path += *path == ' ';

    AUTO_ARENA Arena arena = {0};
    AUTO_OPENED Opened folder = unlock_folder(holder, relative_parent(&arena, path), true);
    Facts now;
    if (facts_at(folder.fd, path_name(path), &now) == 0 && same(name, note_name(now.inode).text) &&
        (now.mode & 07777) == with_rights(mode))
        best_effort(fchmodat(folder.fd, path_name(path), mode & 07777, AT_SYMLINK_NOFOLLOW));
    best_effort(unlinkat(holder, name, 0));
}

void unlock_recover(int holder)
{
    AUTO_DIR DIR *listing = open_listing(holder, ".");
    for (const struct dirent *entry; listing && (entry = next_entry(listing));)
        if (starts_with(entry->d_name, NOTE_PREFIX))
            restore_mode(holder, entry->d_name);
}
