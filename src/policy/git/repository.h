/* Finding a repository's folders, and telling a true pointer to them from a planted one. */
#pragma once

#include "policy/view.h"

enum {
    GIT_MAX_POINTER = 8192 /* bytes in a file that holds one path */
};

/* All are host paths with no links. */
typedef struct {
    const char *top;    /* the working tree */
    const char *gitdir; /* its own HEAD and index; NULL if .git leads nowhere */
    const char *common; /* objects, refs, hooks and config; differs in a linked worktree */
    bool is_pointer;    /* .git is a file or a link */
    bool verified;      /* .git is the folder itself, or the folder names this tree in turn */
} Repository;

/* Whether `top` has a .git of any sort. `out` is filled in if so. */
bool repository_at(View *view, const char *top, Repository *out);
/* The same for the nearest folder at or above the workdir, short of the home. */
bool repository_around_workdir(View *view, Repository *out);

bool is_git_folder(const char *real);
/* The path in a one-line file, after `label` and starting at the file's folder; or NULL. */
const char *read_pointer(View *view, const char *file, const char *label);

/* Whether a folder of this name in a git folder is git's, and so no part of a submodule's name. */
bool is_gits_own(const char *name);
