#include "changes/reserve.h"

#include <fcntl.h>
#include <sys/statvfs.h>

#include "changes/stack.h"

#define RESERVE CHANGES_FOLDER "/reserve"

void reserve_make(int store)
{
    AUTO_CLOSE int file = openat(store, RESERVE, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    struct statvfs disk;
    if (file < 0 || fstatvfs(file, &disk) < 0)
        return;
    uint64_t size = MIN((uint64_t)disk.f_bavail * disk.f_frsize / 2, (uint64_t)MIB);
    if (fallocate(file, FALLOC_FL_KEEP_SIZE, 0, (off_t)size) < 0)
        reserve_release(store);
}

void reserve_release(int store)
{
    best_effort(unlinkat(store, RESERVE, 0));
}
