/* A workspace's locks. */
#include <fcntl.h>
#include <sys/stat.h>

#include "base/io.h"
#include "workspace/store_parts.h"

static int check_in_place(const Store *store, Error *err)
{
    struct stat ours;
    struct stat named;
    bool exists = fstat(store->folder, &ours) == 0 && lstat(store->path, &named) == 0;
    if (!exists && is_passing_trouble(errno))
        return fail_errno_as(err, "state", "look at %s", store->path);
    if (!exists || ours.st_ino != named.st_ino || ours.st_dev != named.st_dev)
        return store_fail_missing(store->name, err);
    return 0;
}

/* Each Lock is one byte of one file. Unlike flock, it can be looked at without taking it. */
static struct flock lock_range(off_t byte)
{
    return (struct flock){.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1};
}

/*
 * The holder of LOCK_KEEPER also locks the byte at its process id, counted from here. The kernel
 * names no owner for this kind of lock, but it does say where one starts.
 */
enum {
    PID_BYTES = 4096
};

static void lock_pid_byte(int held)
{
    struct flock range = lock_range(PID_BYTES + getpid());
    best_effort(fcntl(held, F_OFD_SETLK, &range));
}

pid_t store_keeper_pid(const Store *store)
{
    AUTO_CLOSE int fd = openat(store->folder, STORE_LOCK, O_RDWR | O_NOFOLLOW | O_CLOEXEC);
    struct flock range = {.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = PID_BYTES};
    bool is_held = fd >= 0 && fcntl(fd, F_OFD_GETLK, &range) == 0 && range.l_type != F_UNLCK;
    return is_held && range.l_start > PID_BYTES ? (pid_t)(range.l_start - PID_BYTES) : 0;
}

int store_lock(const Store *store, Lock lock, Error *err)
{
    if (check_in_place(store, err) < 0)
        return -1;
    int flags = O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC;
    AUTO_UNLOCK int held = openat(store->folder, STORE_LOCK, flags, 0600);
    struct flock range = lock_range(lock);
    int result = -1;
    while (held >= 0 && (result = fcntl(held, F_OFD_SETLKW, &range)) < 0 && errno == EINTR)
        continue;
    if (result < 0)
        fail_errno_as(err, "state", "lock %s", store->path);
    else if (lock == LOCK_KEEPER)
        lock_pid_byte(held);
    if (check_in_place(store, err) < 0)
        return -1;
    return result < 0 ? -1 : take_fd(&held);
}

bool store_is_locked(const Store *store, Lock lock)
{
    AUTO_CLOSE int fd = openat(store->folder, STORE_LOCK, O_RDWR | O_NOFOLLOW | O_CLOEXEC);
    struct flock range = lock_range(lock);
    return fd >= 0 && fcntl(fd, F_OFD_GETLK, &range) == 0 && range.l_type != F_UNLCK;
}

/* Closing is not enough: a child that another thread has forked shares the descriptor. */
void store_unlock(int *held)
{
    struct flock all = {.l_type = F_UNLCK, .l_whence = SEEK_SET};
    if (*held >= 0)
        best_effort(fcntl(*held, F_OFD_SETLK, &all));
    close_fd(held);
}
