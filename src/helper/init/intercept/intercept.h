/*
 * System calls that the filter hands to the init, by seccomp user notification
 * (seccomp_unotify(2)).
 *
 *   rename                      with an overlay, which cannot rename a lower folder   folder.c
 *   rename, unlink, O_EXCL      with a held file, which is a mount point              held_file.c
 *   rmdir                       with a held folder, which is one too                  held_folder.c
 *   chmod with the setgid bit   for root, who may set it on folders alone             setid.c
 *   a setuid or setgid mode     in an image, where a file gets the rest of that mode  setid.c
 *   utimensat                   with Go's cache, where it would copy each used file   intercept.c
 *
 * The init reads the paths and lets nearly every call continue at once. For the rest it forks a
 * worker, so that it never waits for a file system. A worker has the commands' ids, view and
 * Landlock domain, so a caller that lies, or changes its arguments meanwhile, gains nothing.
 */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "wire/mount.h"

/* Whether rmdir is emulated for this entry, once it is mounted. Linux only. */
bool intercept_removes_folder(const Mount *mount);

/* Takes the filter's listener. `capabilities` are those of root in an image, and else 0. */
void intercept_begin(int fd, uint32_t capabilities);
bool intercept_is_on(void);

/* The descriptor to poll, or -1 while no call can be taken. */
int intercept_fd(void);
/* Takes one call, once that descriptor is readable. */
void intercept_take(const Mounts *mounts);

bool intercept_has_workers(void);
bool intercept_is_worker(pid_t pid);
/* Call it for every child that was reaped. */
void intercept_reaped(pid_t pid);
