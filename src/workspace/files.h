/*
 * File operations, done by the init's built-in commands, on any open Sandbox. They behave as
 * hutch/workspace.h says of their hutch_file_* twins.
 */
#pragma once

#include "base/pack.h"
#include "hutch/workspace.h"
#include "sandbox/result.h"
#include "sandbox/sandbox.h"

typedef struct hutch_file File;

File *file_open(Sandbox *sandbox, const char *path, uint64_t offset, Error *err);
File *file_create(Sandbox *sandbox, const char *path, int mode, Error *err);
ssize_t file_read(File *file, void *data, size_t size, Error *err);
int file_write(File *file, const void *data, size_t size, Error *err);
int file_commit(File *file, Error *err);

static inline void file_release(File **file)
{
    hutch_file_close(*file);
}

#define AUTO_FILE CLEANUP(file_release)

/* A whole file at once. The errno is EFBIG if it has more than `limit` bytes. */
int file_load(Sandbox *sandbox, const char *path, Buf *out, size_t limit, Error *err);
int file_save(Sandbox *sandbox, const char *path, const void *data, size_t size, Error *err);
/* The same, for a caller that passes on the warnings of the command that did it. */
Result *file_save_reporting(Sandbox *sandbox, const char *path, const void *data, size_t size,
                            Error *err);

/* "name" and "target" are as json_exact makes them. "type" is file, folder, link or other. */
json_t *file_stat(Sandbox *sandbox, const char *path, unsigned flags, Error *err);
json_t *file_list(Sandbox *sandbox, const char *path, Error *err);
/* One such entry, from what a built-in command has packed. NULL if that is malformed. */
json_t *file_unpack_entry(Unpacker *in);
int file_make_folder(Sandbox *sandbox, const char *path, Error *err);
int file_remove(Sandbox *sandbox, const char *path, unsigned flags, Error *err);

/* A file or a folder. If the destination is a folder, the copy goes into it, as with cp -R. */
int file_copy_in(Sandbox *sandbox, const char *host_path, const char *path, Error *err);
int file_copy_out(Sandbox *sandbox, const char *path, const char *host_path, Error *err);
