/*
 * System calls and constants that glibc 2.28 lacks. The build needs the headers of Linux 5.14.
 * The macros send every build through these wrappers, also where glibc has its own.
 */
#pragma once

#include <dirent.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/inotify.h>
#include <sys/mount.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Since glibc 2.36, sys/mount.h has the same names, and the two headers clash. */
#ifndef FSOPEN_CLOEXEC
#include <linux/mount.h>
#endif
#include <linux/openat2.h>

#ifndef AT_RECURSIVE
#define AT_RECURSIVE 0x8000
#endif
#ifndef CLONE_PIDFD
#define CLONE_PIDFD 0x1000
#endif
#ifndef IN_MASK_CREATE
#define IN_MASK_CREATE 0x10000000
#endif

#define fsconfig sys_fsconfig
#define fsmount sys_fsmount
#define fsopen sys_fsopen
#define fspick sys_fspick
#define getdents64 sys_getdents64
#define mount_setattr sys_mount_setattr
#define move_mount sys_move_mount
#define open_tree sys_open_tree
#define openat2 sys_openat2
#define pidfd_getfd sys_pidfd_getfd

static inline int fsconfig(int context, unsigned command, const char *key, const void *value,
                           int extra)
{
    return (int)syscall(SYS_fsconfig, context, command, key, value, extra);
}

static inline int fsmount(int context, unsigned flags, unsigned attributes)
{
    return (int)syscall(SYS_fsmount, context, flags, attributes);
}

static inline int fsopen(const char *type, unsigned flags)
{
    return (int)syscall(SYS_fsopen, type, flags);
}

static inline int fspick(int folder, const char *path, unsigned flags)
{
    return (int)syscall(SYS_fspick, folder, path, flags);
}

static inline ssize_t getdents64(int folder, void *entries, size_t size)
{
    return syscall(SYS_getdents64, folder, entries, size);
}

static inline int mount_setattr(int folder, const char *path, unsigned flags,
                                const struct mount_attr *change, size_t size)
{
    return (int)syscall(SYS_mount_setattr, folder, path, flags, change, size);
}

static inline int move_mount(int from_folder, const char *from, int to_folder, const char *to,
                             unsigned flags)
{
    return (int)syscall(SYS_move_mount, from_folder, from, to_folder, to, flags);
}

static inline int open_tree(int folder, const char *path, unsigned flags)
{
    return (int)syscall(SYS_open_tree, folder, path, flags);
}

static inline int openat2(int folder, const char *path, const struct open_how *how, size_t size)
{
    return (int)syscall(SYS_openat2, folder, path, how, size);
}

static inline int pidfd_getfd(int process, int fd, unsigned flags)
{
    return (int)syscall(SYS_pidfd_getfd, process, fd, flags);
}
