/*
 * Looking at the host's files while a policy is compiled. A path that cannot be looked at passes
 * for absent, and what is absent gets no guard. So these remember a failure that says nothing about
 * the path, such as a lack of descriptors, and the compilation fails at its end.
 */
#pragma once

#include <sys/stat.h>

#include "base/error.h"

/* Both are about the calling thread alone. */
void host_forget_trouble(void);
int host_check_trouble(Error *err);

/* For any other call that has just failed. Keeps errno. */
void host_note_failure(const char *path);

/* As their namesakes. */
int host_lstat(const char *path, struct stat *info);
int host_stat(const char *path, struct stat *info);
struct dirent *host_next_entry(DIR *listing, const char *path);
