#include "helper/init/intercept/linux/worker.h"

#include <ctype.h>
#include <fcntl.h>
#include <grp.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/fsuid.h>
#include <sys/prctl.h>

#include "base/random.h"
#include "os/linux/capabilities.h"
#include "os/linux/keyed.h"
#include "os/linux/proc.h"
#include "os/process.h"
#include "wire/inside_ids.h"

int inspect_at(int folder, const char *name, struct statx *info)
{
    return statx(folder, name, AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH | AT_NO_AUTOMOUNT,
                 STATX_BASIC_STATS | STATX_MNT_ID, info);
}

bool is_same_file(const struct statx *a, const struct statx *b)
{
    return a->stx_mnt_id == b->stx_mnt_id && a->stx_dev_major == b->stx_dev_major &&
           a->stx_dev_minor == b->stx_dev_minor && a->stx_ino == b->stx_ino;
}

TemporaryName temporary_name(void)
{
    TemporaryName name;
    snprintf(name.text, sizeof name.text, "hutch-rename-%016" PRIx64, random_for_name());
    return name;
}

int entry_open(const RequestPath *path, Entry *entry)
{
    char parent[PATH_MAX];
    size_t end = strlen(path->text);
    while (end > 0 && path->text[end - 1] == '/')
        end--;
    size_t start = end;
    while (start > 0 && path->text[start - 1] != '/')
        start--;
    entry->has_slash = path->text[end] == '/';
    snprintf(parent, sizeof parent, "%.*s", (int)start, path->text);
    snprintf(entry->name, sizeof entry->name, "%.*s", (int)(end - start), path->text + start);
    errno = EINVAL;
    if (end == start || end - start > NAME_MAX || same(entry->name, ".") || same(entry->name, ".."))
        return -1;

    struct statx info;
    entry->parent = request_resolve(path, parent, O_DIRECTORY, 0);
    if (entry->parent < 0 || inspect_at(entry->parent, "", &info) < 0)
        return -1;
    entry->mount_id = info.stx_mnt_id;
    return 0;
}

void entry_close(Entry *entry)
{
    close_fd(&entry->parent);
}

int worker_lock(const Worker *worker, WorkerLock lock)
{
    struct flock byte = {.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = lock, .l_len = 1};
    return fcntl(worker->locks, F_SETLKW, &byte);
}

int worker_chmod(const Worker *worker, int fd, mode_t mode)
{
    char name[16];
    snprintf(name, sizeof name, "%d", fd);
    return (int)keyed_syscall(SYS_fchmodat, worker->own_fd_folder, (long)name, mode & 07777, 0, 0);
}

int worker_reopen(const Worker *worker, int fd, int flags)
{
    char name[16];
    snprintf(name, sizeof name, "%d", fd);
    return openat(worker->own_fd_folder, name, flags | O_CLOEXEC);
}

/* A line such as "Uid:" has the real, the effective, the saved and the file-system id. */
static unsigned file_system_id(const char *status, const char *label)
{
    const char *line = strstr(status, label);
    char *rest = line ? (char *)line + strlen(label) : "";
    unsigned long id = 0;
    for (int i = 0; i < 4; i++)
        id = strtoul(rest, &rest, 10);
    return line ? (unsigned)id : NOBODY_ID;
}

/* An image has many users, and the caller may be any of them. */
static int act_like(const char *status, uint32_t capabilities)
{
    if (!capabilities)
        return keep_capabilities(0);
    AUTO_VEC VEC(gid_t) groups = {0};
    const char *line = strstr(status, "\nGroups:");
    for (char *at = line ? (char *)line + strlen("\nGroups:") : "";
         isdigit((unsigned char)*(at += strspn(at, " \t")));)
        vec_push(&groups, (gid_t)strtoul(at, &at, 10));
    uid_t uid = file_system_id(status, "\nUid:");
    line = strstr(status, "\nCapEff:");
    capabilities &= line && uid == 0 ? (uint32_t)strtoull(line + strlen("\nCapEff:"), NULL, 16) : 0;
    /* It refuses the groups that the caller has brought from the host, and so we have them too. */
    best_effort(setgroups(groups.count, groups.items));
    setfsgid(file_system_id(status, "\nGid:"));
    setfsuid(uid);
    /* That has set it to fs.suid_dumpable, and we have the filter's key. */
    return prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) < 0 ? -1 : keep_capabilities(capabilities);
}

static int learn_about_caller(Worker *worker, pid_t thread, Buf *status)
{
    const char *line =
        proc_read(thread, "status", status) ? strstr(buf_text(status), "\nUmask:") : NULL;
    AUTO_CLOSE int root = proc_open(thread, "root", O_PATH);
    struct statx theirs;
    struct statx ours;
    if (!line || root < 0 || inspect_at(root, "", &theirs) < 0 ||
        inspect_at(AT_FDCWD, "/", &ours) < 0)
        return -1;
    worker->umask = (mode_t)strtol(line + strlen("\nUmask:"), NULL, 8);
    worker->shares_root = is_same_file(&theirs, &ours);
    return 0;
}

/* The init has descriptors of host folders, and sockets whose closing the host waits for. */
static int close_all_but(const int *kept, size_t count)
{
    int highest = 0;
    for (size_t i = 0; i < count; i++)
        highest = MAX(highest, kept[i]);
    for (int fd = STDERR_FILENO + 1; fd < highest; fd++) {
        bool is_kept = false;
        for (size_t i = 0; i < count; i++)
            is_kept |= kept[i] == fd;
        if (!is_kept)
            close(fd);
    }
    return close_from(highest + 1);
}

static int prepare(Worker *worker, Request *request, uint32_t capabilities)
{
    AUTO_BUF Buf status = {0};
    worker->own_fd_folder = proc_open(getpid(), "fd", O_PATH);
    if (worker->own_fd_folder < 0 || learn_about_caller(worker, request->thread, &status) < 0 ||
        request_open_base(request, &request->path) < 0 ||
        (*request->new_path.text && request_open_base(request, &request->new_path) < 0))
        return -1;
    const int kept[] = {request->notification.listener, request->path.base, request->new_path.base,
                        worker->locks, worker->own_fd_folder};
    if (close_all_but(kept, COUNT(kept)) < 0 || act_like(buf_text(&status), capabilities) < 0)
        return -1;
    /* If the call is still pending, its pid was not reused while we opened files in /proc. */
    return notification_is_pending(&request->notification) ? 0 : -1;
}

static int handle(const Worker *worker)
{
    RequestKind kind = worker->request->notification.kind;
    if (kind == REQUEST_CHMOD)
        return setid_chmod(worker);
    if (kind == REQUEST_CREATE_SETID)
        return setid_create(worker);
    if (kind == REQUEST_RMDIR)
        return held_folder_remove(worker);
    int answer = held_file_emulate(worker);
    return answer == ANSWER_CONTINUE && kind == REQUEST_RENAME ? folder_prepare_rename(worker)
                                                               : answer;
}

void worker_run(Request *request, const Mounts *mounts, int locks, uint32_t capabilities)
{
    /* No signal may interrupt it while a folder is half moved. */
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    umask(0);
    Worker worker = {.request = request, .mounts = mounts, .locks = locks};
    notification_answer(&request->notification, prepare(&worker, request, capabilities) < 0
                                                    ? ANSWER_CONTINUE
                                                    : handle(&worker));
    _exit(0);
}
