/* What finding toolchains and finding repositories have in common. "Real" paths have no links. */
#pragma once

#include "base/buf.h"
#include "policy/view.h"

/* Like resolve_path, but it does not walk the way to the workdir or the home once more. */
bool inspect_path(const View *view, const char *path, Resolved *out);
/* The start of a regular file, up to `limit` bytes, as a string; NULL if it cannot be read. */
char *inspect_head(View *view, const char *real, size_t limit);
/* The same for all of it; NULL if it is longer. */
char *inspect_file(View *view, const char *real, size_t limit);
DIR *inspect_folder(const char *real);
/* Whether an entry of a listing has this type, such as DT_LNK. */
bool entry_is(DIR *listing, const struct dirent *entry, int type);
/* Whether `folder` has an entry of that name, which may be a link to nothing. */
bool folder_has(const char *folder, const char *name);

/* Cuts off the next line, without the white space at its ends; NULL after the last. */
char *next_line(char **text);
/* The next word of a list that `separator` splits, or NULL after the last. */
const char *next_word(Arena *arena, const char **list, char separator);

/* Whether one of the rules so far shows this host path. A --mount elsewhere does not count. */
bool view_shows(const View *view, const char *real);
/* For a folder shown at another place: makes the absolute paths stored on the host lead there. */
void view_forward(View *view, const char *real, const char *inside);
