#include "policy/look.h"

#include <fcntl.h>
#include <limits.h>

#include "base/path.h"
#include "os/place.h"
#include "policy/resolve.h"

const char *mount_kind_name(MountKind kind)
{
    static const char *const names[MOUNT_KINDS] = {
        [MOUNT_READ] = "read", [MOUNT_WRITE] = "write", [MOUNT_DEVICE] = "device",
        [MOUNT_HIDE] = "hide", [MOUNT_TMPFS] = "tmpfs", [MOUNT_LINK] = "link",
        [MOUNT_FILE] = "file", [MOUNT_PIN] = "pin",     [MOUNT_OVERLAY] = "overlay",
        [MOUNT_PROC] = "proc", [MOUNT_PTS] = "pts",     [MOUNT_IMAGE] = "image",
    };
    return names[kind];
}

static int compare_targets(const void *a, const void *b)
{
    return path_compare(((const Mount *)a)->target, ((const Mount *)b)->target);
}

void mounts_sort(Mounts *mounts)
{
    vec_sort(mounts, compare_targets);
}

static const Mount *first_from(const Mounts *mounts, const char *path)
{
    size_t low = 0;
    size_t high = mounts->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (path_compare(mounts->items[middle].target, path) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low < mounts->count ? &mounts->items[low] : NULL;
}

const Mount *mounts_find(const Mounts *mounts, const char *path, size_t length)
{
    char prefix[PATH_MAX];
    if (length >= sizeof prefix)
        return NULL;
    memcpy(prefix, path, length);
    prefix[length] = '\0';
    const Mount *found = first_from(mounts, prefix);
    return found && same(found->target, prefix) ? found : NULL;
}

size_t parent_length(const char *path, size_t length)
{
    if (length <= 1)
        return 0;
    while (--length > 1 && path[length] != '/')
        continue;
    return length;
}

const Mount *mounts_holder_of_path(const Mounts *mounts, const char *path)
{
    for (size_t length = strlen(path); length > 0; length = parent_length(path, length)) {
        const Mount *found = mounts_find(mounts, path, length);
        if (found && found->kind != MOUNT_PIN && !(found->flags & MOUNT_ABSENT))
            return found;
    }
    return NULL;
}

bool look_permits(const Mount *holder, const char *host, const struct stat *info, int mode)
{
    if (geteuid() != 0)
        return faccessat(AT_FDCWD, host, mode, AT_EACCESS) == 0;
    /* Root's commands have no privilege: they are the owner of the entry's source, or nobody. */
    struct stat top;
    mode_t bits = info->st_mode;
    if (holder->flags & MOUNT_AS_OWNER && stat(holder->source, &top) == 0)
        bits >>= info->st_uid == top.st_uid ? 6 : info->st_gid == top.st_gid ? 3 : 0;
    return bits & (mode_t)mode;
}

typedef struct {
    Arena *arena;
    const Mounts *mounts;
    bool is_live;
} Walk;

/* lstat, and readlink if it is a link. */
static int inspect(const Walk *walk, const char *path, struct stat *info, const char **link)
{
    AUTO_CLOSE int parent = -1;
    if (walk->is_live && !same(path, "/")) {
        if ((parent = place_open(AT_FDCWD, path_parent(walk->arena, path))) < 0)
            return -1;
        path = path_name(path);
    }
    int from = parent < 0 ? AT_FDCWD : parent;
    if (fstatat(from, path, info, AT_SYMLINK_NOFOLLOW) < 0)
        return -1;
    if (S_ISLNK(info->st_mode)) {
        char text[PATH_MAX];
        ssize_t length = readlinkat(from, path, text, sizeof text);
        *link = arena_slice(walk->arena, text, (size_t)MAX(length, 0));
    }
    return 0;
}

/* Looks at one path with no link above it. Returns the text of the link there, if it is one. */
static const char *look_at(const Walk *walk, const char *path, Sight *out)
{
    const Mount *holder = mounts_holder_of_path(walk->mounts, path);
    const Mount *next = first_from(walk->mounts, path);
    bool is_entry = holder && same(holder->target, path);
    out->path = path;
    out->holder = holder;
    out->host = NULL;
    out->kind = is_entry                                  ? SIGHT_FOUND
                : next && path_within(next->target, path) ? SIGHT_PASSAGE
                                                          : SIGHT_NOTHING;
    if (is_entry && holder->kind == MOUNT_LINK)
        return holder->source;
    if (holder && holder->kind == MOUNT_PROC && !walk->is_live && access(path, F_OK) == 0)
        out->kind = SIGHT_FOUND;
    if (!holder || !mount_has_source(holder))
        return NULL;

    struct stat info;
    const char *link = NULL;
    out->host = path_move(walk->arena, path, holder->target, holder->source);
    if (inspect(walk, out->host, &info, &link) < 0) {
        if (!(holder->flags & MOUNT_OURS))
            out->kind = SIGHT_NOTHING;
        else if (out->kind == SIGHT_FOUND)
            out->host = NULL; /* the launch will make it */
        return NULL;
    }
    if (link) {
        out->link = path;
        return link;
    }
    out->kind = SIGHT_FOUND;
    out->info = info;
    return NULL;
}

/* Whether the walk may go on from here, and if not, what it has found. */
static SightKind passing(const Sight *sight)
{
    if (sight->kind != SIGHT_FOUND)
        return sight->kind;
    if (!sight->host)
        return sight->holder->flags & MOUNT_IS_FOLDER ? SIGHT_FOUND : SIGHT_BARRED;
    return S_ISDIR(sight->info.st_mode) &&
                   look_permits(sight->holder, sight->host, &sight->info, X_OK)
               ? SIGHT_FOUND
               : SIGHT_BARRED;
}

static void follow(const Walk *walk, const char *path, Sight *out)
{
    Arena *arena = walk->arena;
    *out = (Sight){0};
    look_at(walk, "/", out);
    for (size_t links = 0; *(path += strspn(path, "/"));) {
        SightKind way = links > RESOLVE_MAX_LINKS ? SIGHT_BARRED : passing(out);
        if (way == SIGHT_NOTHING || way == SIGHT_BARRED) {
            out->kind = way;
            out->path = path_clean(arena, path_join(arena, out->path, path));
            if (out->host && path_within(out->path, out->holder->target))
                out->host = path_move(arena, out->path, out->holder->target, out->holder->source);
            return;
        }
        size_t length = strcspn(path, "/");
        const char *folder = out->path;
        const char *next = path_join(arena, folder, arena_slice(arena, path, length));
        const char *link = look_at(walk, *path == '.' ? path_clean(arena, next) : next, out);
        path += length;
        if (link) {
            links++;
            look_at(walk, *link == '/' ? "/" : folder, out);
            path = arena_printf(arena, "%s%s", link, path);
        }
    }
}

void look_inside(Arena *arena, const Mounts *mounts, const char *path, Sight *out)
{
    follow(&(Walk){arena, mounts}, path, out);
}

void look_inside_live(Arena *arena, const Mounts *mounts, const char *path, Sight *out)
{
    follow(&(Walk){arena, mounts, .is_live = true}, path, out);
}
