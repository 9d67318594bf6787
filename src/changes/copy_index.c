#include "changes/copy_index.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <signal.h>
#include <sys/vfs.h>

#include "base/io.h"

#define INDEX_FILE "copied" /* a line of three numbers for each CopiedFile, sorted by `copy` */

enum {
    /* The kernel stamps files by a clock that moves in steps, of at most 10 ms. */
    CLOCK_STEPS_NS = 20 * 1000 * 1000,
    SECOND_NS = 1000 * 1000 * 1000,
};

static int compare_copies(const void *first, const void *second)
{
    const CopiedFile *a = first;
    const CopiedFile *b = second;
    return (a->copy > b->copy) - (a->copy < b->copy);
}

void copy_index_load(CopyIndex *index, int holder)
{
    AUTO_BUF Buf stored = {0};
    if (read_file_at(holder, INDEX_FILE, &stored, GIB) < 0)
        return;
    for (char *at = stored.data; at && *at; at++) {
        CopiedFile file = {strtoull(at, &at, 10)};
        file.original = strtoull(at, &at, 10);
        file.changed = strtoll(at, &at, 10);
        if (*at != '\n' || !vec_push(index, file))
            return;
    }
}

void copy_index_save(CopyIndex *index, int holder)
{
    vec_sort(index, compare_copies);
    AUTO_BUF Buf stored = {0};
    vec_each (file, index)
        buf_printf(&stored, "%" PRIu64 " %" PRIu64 " %" PRId64 "\n", file->copy, file->original,
                   file->changed);
    if (index->count > 0)
        best_effort(replace_file(holder, INDEX_FILE, &stored, false));
}

bool copy_index_has(const CopyIndex *index, const Facts *copy, const Facts *original)
{
    CopiedFile key = {copy->inode};
    const CopiedFile *found =
        index->count ? bsearch(&key, index->items, index->count, sizeof key, compare_copies) : NULL;
    return found && found->original == original->inode && found->changed == original->changed &&
           copy->size == original->size && copy->modified == original->modified;
}

/* These update ctime at the first write through a new mapping. tmpfs, for one, does not. */
static bool stamps_mapped_writes(int file)
{
    struct statfs system;
    if (fstatfs(file, &system) < 0)
        return false;
    uint32_t type = (uint32_t)system.f_type;
    return type == EXT4_SUPER_MAGIC || type == XFS_SUPER_MAGIC || type == BTRFS_SUPER_MAGIC;
}

/*
 * Further writes through a mapping leave ctime as it is. The kernel refuses a read lease while
 * anybody has the file open or mapped for writing. Were the lease broken in the moment that it is
 * held, SIGIO would kill this process, so it gets a signal that is ignored by default.
 */
static bool has_no_writer(int file)
{
    return fcntl(file, F_SETSIG, SIGURG) == 0 && fcntl(file, F_SETLEASE, F_RDLCK) == 0 &&
           fcntl(file, F_SETLEASE, F_UNLCK) == 0;
}

bool ctime_can_be_trusted(int file, const Facts *facts)
{
    Time step = CLOCK_STEPS_NS + (facts->changed % SECOND_NS ? 0 : SECOND_NS);
    return S_ISREG(facts->mode) && facts->changed < time_now() - step &&
           stamps_mapped_writes(file) && has_no_writer(file);
}
