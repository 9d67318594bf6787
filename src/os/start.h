/* The step of spawn_path that depends on the C library. Meson picks one of two files for it. */
#pragma once

#include <sys/types.h>

/* As program_spawn describes it. Like posix_spawn, it returns 0 or an errno. */
int start_process(pid_t *pid, const char *path, char *const *argv, char *const *environment,
                  const int *fds, int fd_count);
