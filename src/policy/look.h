/* Finding out what a path means inside, from the entries alone: no sandbox is made. */
#pragma once

#include <sys/stat.h>

#include "base/arena.h"
#include "wire/mount.h"

const char *mount_kind_name(MountKind kind);

/* By target, in path_compare's order. The functions below need their entries so. */
void mounts_sort(Mounts *mounts);
/* The first entry whose target is the first `length` bytes of `path`, or NULL. */
const Mount *mounts_find(const Mounts *mounts, const char *path, size_t length);
/* The deepest entry at or above a clean path, or NULL. Pins and absent guards do not count. */
const Mount *mounts_holder_of_path(const Mounts *mounts, const char *path);
/* The length of the prefix that names the parent of a prefix of `path`; 0 above "/". */
size_t parent_length(const char *path, size_t length);

typedef enum {
    SIGHT_NOTHING,
    SIGHT_PASSAGE, /* a folder that is there only to hold deeper entries */
    SIGHT_FOUND,
    SIGHT_BARRED, /* a folder on the way may not be entered */
} SightKind;

typedef struct {
    SightKind kind;
    const char *path;    /* inside, with the links on the way followed */
    const Mount *holder; /* NULL in the empty root */
    const char *host;    /* the host's path for it, or NULL if the holder shows none */
    struct stat info;    /* of that path; if it is missing, of the last folder on the way */
    const char *link;    /* the last link of the host's that was followed, or NULL */
} Sight;

/* Follows an absolute path as a command would. */
void look_inside(Arena *arena, const Mounts *mounts, const char *path, Sight *out);
/* The same while commands run, which could swap a folder on the way for a link. It is slower. */
void look_inside_live(Arena *arena, const Mounts *mounts, const char *path, Sight *out);
/* Whether the permission bits of a host file let a command use it: R_OK, W_OK or X_OK. */
bool look_permits(const Mount *holder, const char *host, const struct stat *info, int mode);
