/* The files that have changed lately. Its size is bounded; the deepest files are lost first. */
#pragma once

#include "base/vec.h"
#include "tools/changed/pass.h"

enum {
    RECENT_MOST_FILES = 2000
};

typedef struct {
    char *path; /* relative to the workdir */
    size_t depth;
    dev_t device;     /* of its folder */
    uint64_t certain; /* the last pass that knew of a change, whatever the file's times say; or 0 */
    uint64_t
        differed; /* the last pass that found what follows to be new; 0 before the first look */
    ino_t inode;
    off_t size;
    struct timespec changed;
} RecentFile;

typedef struct {
    Pass *pass;
    VEC(RecentFile) entries;
} RecentFiles;

/* Has a file looked at. If the change is not `certain`, the file's change time decides. */
void recent_add(RecentFiles *recent, const char *folder, const char *name, dev_t device,
                bool certain);
void recent_forget_folder(RecentFiles *recent, const char *folder);
/* Leaves one entry for each file that still exists, up to date, with the shallowest first. */
void recent_settle(RecentFiles *recent);
/* Whether the file changed for a call that began at this time, after the pass of this number. */
bool recent_is_news(const RecentFile *entry, uint64_t pass, const struct timespec *since);
/* Drops what is no news to such a call, nor to any later one. */
void recent_prune(RecentFiles *recent, uint64_t pass);
void recent_free(RecentFiles *recent);
