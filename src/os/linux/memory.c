/*
 * Real memory, without a cgroup. Summed RSS counts a forked page once for each process, and leaves
 * out a memfd that nobody maps; so this adds up proportional shares, and unnamed files by inode.
 */
#include "os/tree.h"

#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/stat.h>

#include "base/io.h"
#include "os/linux/proc.h"
#include "os/linux/syscalls.h"

enum {
    MAX_COPIED_FDS = 4096,
};

typedef struct {
    ino_t inode;
    uint64_t size;
} Unnamed;

typedef VEC(Unnamed) UnnamedFiles;

/* Every memfd lies on one file system of the kernel's own, which is mounted nowhere. */
static dev_t unnamed_device(void)
{
    static struct stat info;
    if (!info.st_dev) {
        AUTO_CLOSE int fd = memfd_create("probe", MFD_CLOEXEC);
        best_effort(fstat(fd, &info));
    }
    return info.st_dev;
}

static void note_file(UnnamedFiles *files, const struct stat *info)
{
    if (S_ISREG(info->st_mode) && info->st_dev == unnamed_device())
        vec_push(files, (Unnamed){info->st_ino, (uint64_t)info->st_blocks * 512});
}

/* /proc/PID/fd is closed for a process that is not dumpable, but pidfd_getfd still works. */
static void copy_descriptors(pid_t pid, UnnamedFiles *files)
{
    AUTO_BUF Buf status = {0};
    AUTO_CLOSE int process = proc_watch_thread(pid);
    if (process < 0 || !proc_read(pid, "status", &status))
        return;
    uint64_t count = MIN(number_after(buf_text(&status), "\nFDSize:"), MAX_COPIED_FDS);
    for (uint64_t number = 0; number < count; number++) {
        AUTO_CLOSE int fd = pidfd_getfd(process, (int)number, 0);
        struct stat info;
        if (fd >= 0 && fstat(fd, &info) == 0)
            note_file(files, &info);
    }
}

static void list_files(pid_t pid, UnnamedFiles *files)
{
    AUTO_DIR DIR *listing = proc_list(pid, "fd");
    if (!listing && errno == EACCES)
        copy_descriptors(pid, files);
    for (struct dirent *entry; listing && (entry = next_entry(listing));) {
        /* The name first: a stat of just any file could wait on a slow file system. */
        char name[8] = "";
        struct stat info;
        if (readlinkat(dirfd(listing), entry->d_name, name, sizeof name - 1) > 0 &&
            same(name, "/memfd:") && fstatat(dirfd(listing), entry->d_name, &info, 0) == 0)
            note_file(files, &info);
    }
}

static int by_inode(const void *a, const void *b)
{
    ino_t first = ((const Unnamed *)a)->inode;
    ino_t second = ((const Unnamed *)b)->inode;
    return (first > second) - (first < second);
}

static uint64_t gather_files(const Pids *pids, UnnamedFiles *files)
{
    vec_each (pid, pids)
        list_files(*pid, files);
    vec_sort(files, by_inode);
    uint64_t total = 0;
    for (size_t i = 0; i < files->count; i++)
        if (i == 0 || files->items[i].inode != files->items[i - 1].inode)
            total += files->items[i].size;
    return total;
}

uint64_t memory_in_unnamed_files(const Pids *pids)
{
    AUTO_VEC UnnamedFiles files = {0};
    return gather_files(pids, &files);
}

/* Whether a mapping's heading in smaps names shared memory that nothing else has counted. */
static bool is_uncounted(const char *heading, const UnnamedFiles *files)
{
    const char *at = heading;
    for (int field = 0; field < 4 && at; field++)
        at = strchr(at + 1, ' ');
    if (!at)
        return false;
    char *name = NULL;
    Unnamed key = {.inode = strtoull(at, &name, 10)};
    name += strspn(name, " ");
    if (starts_with(name, "/memfd:"))
        return !files->count || !bsearch(&key, files->items, files->count, sizeof key, by_inode);
    return starts_with(name, "/dev/zero") || starts_with(name, "[anon_shmem:");
}

static uint64_t shared_mappings(pid_t pid, const UnnamedFiles *files)
{
    AUTO_BUF Buf report = {0};
    if (!proc_read(pid, "smaps", &report))
        return 0;
    uint64_t total = 0;
    bool counts = false;
    char *rest = report.data;
    for (const char *line; (line = strsep(&rest, "\n"));) {
        if (*line && strchr("0123456789abcdef", *line))
            counts = is_uncounted(line, files);
        else if (counts && starts_with(line, "Pss:"))
            total += number_after(line, "Pss:") * KIB;
    }
    return total;
}

static uint64_t share_of(pid_t pid, const UnnamedFiles *files)
{
    AUTO_BUF Buf report = {0};
    Sample sample;
    /* The report is refused for a program that its user may execute but not read. */
    if (!proc_read(pid, "smaps_rollup", &report))
        return process_sample(pid, &sample) ? sample.resident : 0;
    const char *text = buf_text(&report);
    uint64_t own = (number_after(text, "\nPss_Anon:") + number_after(text, "\nSwapPss:")) * KIB;
    return own + (number_after(text, "\nPss_Shmem:") ? shared_mappings(pid, files) : 0);
}

uint64_t memory_of_processes(const Pids *pids)
{
    AUTO_VEC UnnamedFiles files = {0};
    uint64_t total = gather_files(pids, &files);
    vec_each (pid, pids)
        total += share_of(*pid, &files);
    return total;
}

uint64_t memory_in_segments(void)
{
    struct shm_info info;
    if (shmctl(0, SHM_INFO, (struct shmid_ds *)&info) < 0)
        return 0;
    return (uint64_t)(info.shm_rss + info.shm_swp) * (uint64_t)sysconf(_SC_PAGESIZE);
}
