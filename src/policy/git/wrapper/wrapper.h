/* A script around git, for the sandboxes in which git alone would give a wrong result. */
#pragma once

#include "base/buf.h"
#include "policy/view.h"

/* Holds hutch's own scripts inside. A backend without mounts puts them in a private folder. */
#define SCRIPT_FOLDER "/run/hutch/bin"

#define WRAPPER SCRIPT_FOLDER "/git"
#define SYSTEM_GIT "/usr/bin/git"
/* Debian and its derivatives keep a second copy of git here, so the first can be covered. */
#define GIT_CORE "/usr/lib/git-core"
#define SECOND_GIT GIT_CORE "/git"

/* After the last guard is known. Most sandboxes need no wrapper, and get none. */
void git_wrapper_add(View *view);

/* Files that have been covered since the start. Each has paths inside, one on a line. */
typedef struct {
    Buf masked;
    Buf hidden_files;
    Buf hidden_folders;
} CoveredLater;

/* Adds the Plan's script with these files in its lists. With NULL, a new one for SYSTEM_GIT. */
void git_wrapper_extend(Buf *out, const char *script, const CoveredLater *later);

/* Adds `name=value` as a line of a shell script. */
void script_add_variable(Buf *script, const char *name, const char *value);
