#include "sandbox/widen/present_view.h"

#include <fcntl.h>

#include "base/io.h"
#include "base/path.h"
#include "base/replace.h"
#include "policy/refusal.h"
#include "sandbox/running.h"

#define MAX_SIZE (16 * MIB)

static const char *path_beside(Arena *arena, const char *log)
{
    return path_join(arena, path_parent(arena, log), "view");
}

void present_view_write(const char *log, const Mounts *mounts)
{
    if (!log)
        return;
    AUTO_ARENA Arena arena = {0};
    AUTO_BUF Buf packed = {0};
    mounts_pack(&packed, mounts);
    const char *path = path_beside(&arena, log);
    Replacement how = {.draft = arena_printf(&arena, "%s.new", path), .mode = 0600};
    if (packed.failed || arena.failed)
        return;
    best_effort(unlink(how.draft)); /* left by a writer that was killed */
    best_effort(replace_at(AT_FDCWD, path, &packed, how));
}

void present_view_remove(const char *log)
{
    AUTO_ARENA Arena arena = {0};
    const char *path = log ? path_beside(&arena, log) : NULL;
    if (path && !arena.failed)
        best_effort(unlink(path));
}

void present_view_read(const Process *process, Arena *arena, Mounts *out)
{
    const Profile *profile = &process->link.profile;
    const char *log = process->log ?: profile->log;
    AUTO_BUF Buf packed = {0};
    if (!log || read_file_at(AT_FDCWD, path_beside(arena, log), &packed, MAX_SIZE) < 0) {
        mounts_unpack(profile->view, profile->view_size, out);
        return;
    }
    const char *copy = arena_slice(arena, buf_text(&packed), packed.size);
    if (!arena->failed)
        mounts_unpack(copy, packed.size, out);
}
