/* Git's configuration as it stands on the host, with the files that it includes. */
#pragma once

#include "policy/git/syntax.h"
#include "policy/view.h"

enum {
    CONFIG_MAX_SIZE = 4 * 1024 * 1024,
    CONFIG_MAX_FILES = 64,
};

typedef struct {
    Setting setting;
    const char *file; /* as it was named, which is where a relative include starts */
    bool applies;     /* false under an includeIf whose condition does not hold now */
    bool trusted;     /* no sandbox with this policy could have written it, or led to it */
} Entry;

typedef struct {
    const char *path;     /* absolute; it may not exist */
    const char *real;     /* NULL if it could not be read */
    const char *scrubbed; /* its text without credentials; NULL if it has none */
} ConfigFile;

/* Start it as {0}. */
typedef struct {
    VEC(Entry) entries; /* in git's order: the last wins */
    VEC(ConfigFile) files;
    bool scrub; /* whether to look for credentials */
} Config;

/* What the conditions of includeIf ask about. */
typedef struct {
    const char *gitdir;
    const Config *local; /* the repository's own, for its remotes */
} IncludeContext;

/* Adds a file, if it exists. Without a context, no condition holds. */
void config_load(View *view, Config *config, const char *path, const IncludeContext *around);
/* Adds the system's file and the user's, wherever the caller's variables put them. */
void config_load_user(View *view, Config *config, const IncludeContext *around);
/* The entry for "section.name" that git would use, or NULL. */
const Entry *config_find(const Config *config, const char *key);
/* A value that is a path, with "~/" expanded and starting at `base`; NULL if it cannot be told. */
const char *config_path(View *view, const char *value, const char *base);
/* A file in the user's ~/.config/git. */
const char *config_user_file(View *view, const char *name);
void config_free(Config *config);

#define AUTO_CONFIG CLEANUP(config_free)
