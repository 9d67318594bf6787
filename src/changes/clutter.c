#include "changes/clutter.h"

#include <fcntl.h>

#include "base/generated.h"
#include "base/path.h"
#include "base/text.h"

enum {
    NAMED_FOLDERS = 8
};

static bool is_generated(Changes *changes, const char *folder)
{
    const char *proof = generated_folder_proof(path_name(folder));
    if (!proof || !*proof)
        return proof != NULL;
    const char *path = relative_join(&changes->arena, folder, proof);
    AUTO_CLOSE int on_host = open_beneath(changes->host, path, O_PATH | O_NOFOLLOW);
    return on_host >= 0 || changes_find(changes, path);
}

/* The outermost such folder that is or holds the change and lies below `asked`, or NULL. */
static const char *folder_of(Changes *changes, const Change *change, const char *asked)
{
    const char *path = change->path;
    bool is_folder = S_ISDIR(change->after.mode ?: change->before.mode);
    for (size_t end = strlen(asked); end < strlen(path);) {
        end += 1 + strcspn(path + end + 1, "/");
        const char *folder = arena_slice(&changes->arena, path, end);
        if ((path[end] || is_folder) && is_generated(changes, folder))
            return folder;
    }
    return NULL;
}

void clutter_leave_out(Changes *changes, const char *asked, Buf *names)
{
    const char *folder = NULL;
    size_t count = 0;
    vec_each (change, &changes->list) {
        if (!change->chosen || change->in_git || change->conflict)
            continue;
        /* All that is in one folder comes in a row. */
        if (!folder || !relative_within(change->path, folder)) {
            folder = folder_of(changes, change, asked);
            if (folder && count++ < NAMED_FOLDERS) {
                buf_puts(names, count > 1 ? " " : "");
                text_add_quoted(names, folder);
            }
        }
        change->chosen = !folder;
    }
    if (count > NAMED_FOLDERS)
        buf_printf(names, " and %zu more", count - NAMED_FOLDERS);
}
