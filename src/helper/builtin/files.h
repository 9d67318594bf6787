/* The built-in commands behind workspace/files.h and `hutch ps`. Their data goes by STREAM_FD. */
#pragma once

#include "base/buf.h"

/* Adds what file_unpack_entry reads, under `name`. `flags` are fstatat's. */
int pack_entry(Buf *out, int folder, const char *path, const char *name, int flags);

int builtin_file_read(const char *const *argv);  /* PATH OFFSET */
int builtin_file_write(const char *const *argv); /* PATH MODE */
/* PATH SIZE, and the data as it is. Both make missing folders, and write all of it or none. */
int builtin_file_append(const char *const *argv);
int builtin_file_new(const char *const *argv); /* EEXIST if there is one */
/* FROM TO: as rename(2), so a folder with anything in it is never replaced. */
int builtin_file_rename(const char *const *argv);
int builtin_file_stat(const char *const *argv); /* PATH; also as "file.lstat" */
int builtin_file_list(const char *const *argv);
int builtin_file_mkdir(const char *const *argv);
int builtin_file_remove(const char *const *argv);

int builtin_tree_read(const char *const *argv);
int builtin_tree_write(const char *const *argv); /* PATH NAME, which is used if PATH is a folder */
int builtin_tree_remove(const char *const *argv);

int builtin_process_list(const char *const *argv);
