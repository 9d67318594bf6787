/* Protecting the files through which a sandbox could make the host's git run something. */
#pragma once

#include "policy/git/config.h"
#include "policy/git/repository.h"

enum {
    GIT_MAX_SUBMODULES = 256,
    GIT_MAX_WORKTREES = 512, /* of one repository */
};

typedef struct {
    const Repository *repo; /* the workdir's, or NULL */
    const Config *local;    /* that repository's */
    const Config *user;
    const char *opened; /* a git folder that was made writable for the workdir's sake, or NULL */
} GitScene;

/* Covers the workdir's repository, those at the top of other writable folders, and submodules. */
void git_guard(View *view, const GitScene *scene);
