/* Starting hutch's own programs, which are found relative to this code and never through PATH. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

/* A program is its file's name. All but the command are installed under libexec. */
typedef const char *Program;
#define PROGRAM_COMMAND "hutch"
#define PROGRAM_IMAGE "hutch-image"
#define PROGRAM_INIT "hutch-init"
#define PROGRAM_RELAY "hutch-relay"

/* NULL if it is not installed. The string is never freed. */
const char *program_path(Program program, Error *err);

/*
 * Starts it in a session of its own, with default signals and with no descriptors but `fds`, which
 * become 0, 1, 2 and so on; -1 stands for /dev/null. The caller reaps it. No code of ours runs
 * in a copy of the caller.
 */
pid_t program_spawn(Program program, const char *const *argv, const char *const *environment,
                    const int *fds, size_t fd_count, Error *err);
/* The same for any program. In both, a NULL environment is an empty one. */
pid_t spawn_path(const char *path, const char *const *argv, const char *const *environment,
                 const int *fds, size_t fd_count, Error *err);
