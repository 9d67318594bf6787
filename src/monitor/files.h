/*
 * Files in trees that a sandbox can write, perhaps at this moment. No link is followed, and a mode
 * that keeps the owner out is lifted, because a command could set one to hide what it has planted.
 * A path is absolute, or starts at the folder `base`. Failures return -1 with errno set.
 */
#pragma once

#include <fcntl.h>

#include "base/hash.h"
#include "base/vec.h"
#include "changes/entry.h"

/* Differs whenever a file or folder does. 0 if there is none. */
typedef uint64_t Stamp;

Stamp stamp_from(const struct stat *info);
Stamp stamp_of(int base, const char *path);
int file_look(int base, const char *path, struct stat *info);

/* Opens it to list. */
int folder_enter(int base, const char *path);
/* The folder that holds `path`. */
int parent_enter(int base, const char *path);
/* The same, making what is missing, with the owner of the folder above. */
int parent_make(int base, const char *path);
void folder_make(int base, const char *path);
/* Lets its owner add and remove names. */
void folder_unlock(int folder);
/* Adds at most `limit` names, sorted. Returns 1 if there are more. */
int folder_names(int base, const char *path, size_t limit, Arena *arena, Strings *names);
/* The same for a folder that was just opened. */
int folder_list(int folder, size_t limit, Arena *arena, Strings *names);

/* A regular file, to read. */
int file_open_regular(int base, const char *path);
bool file_has_writer(int base, const char *path);
int file_unlink(int base, const char *path);

/* A regular file's bytes or a link's text. */
typedef struct {
    Buf data;
    mode_t mode;
} Content;

static inline void content_free(Content *content)
{
    buf_free(&content->data);
}

#define AUTO_CONTENT CLEANUP(content_free)

int content_load(int base, const char *path, size_t limit, Content *out);
bool content_is_same(const Content *a, const Content *b);
/* Replaces anything but a folder, by rename. `from` is a file to copy, or -1. */
int content_store(int base, const char *path, const Content *content, int from);
/* Writes into the file that is there, since a rename would drop a mount on it. */
int content_overwrite(int base, const char *path, const Content *content);

/*
 * Calls `visit` for all that is beneath a folder, and for a folder before what is in it. Paths
 * start at `base` too. It fails with E2BIG after `limit` entries, or if `visit` returns -1.
 */
typedef int (*Visitor)(void *context, const char *path, const struct stat *info);
int folder_walk(int base, const char *path, size_t limit, Visitor visit, void *context);
/* Removes the folders beneath a host folder that hold no file, within the same limit. */
void folder_prune(const char *path, size_t limit);
