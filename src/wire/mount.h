/* One entry of the file system that a sandbox sees. The init reads this header too. */
#pragma once

#include "base/arena.h"
#include "base/vec.h"

typedef enum {
    MOUNT_READ,    /* the host's `source`, read-only */
    MOUNT_WRITE,   /* the host's `source`, writable */
    MOUNT_DEVICE,  /* the host's device node `source` */
    MOUNT_HIDE,    /* an empty read-only folder, or a file that cannot be opened */
    MOUNT_TMPFS,   /* a private writable folder of `size` and `mode` */
    MOUNT_LINK,    /* a symbolic link whose text is `source` */
    MOUNT_FILE,    /* a generated file whose content is `source` */
    MOUNT_PIN,     /* cannot be renamed or removed; follows the writable entry that holds it */
    MOUNT_OVERLAY, /* the host's `source`, with writes going to `layers` */
    MOUNT_PROC,
    MOUNT_PTS,
    /*
     * The root, as an overlay on an image. `source` is a folder on the host, then a folder that the
     * root is to have, and then, relative to the first, the image's layers, newest first. Writes go
     * to `layers`, as with MOUNT_OVERLAY.
     */
    MOUNT_IMAGE,
    MOUNT_KINDS,
} MountKind;

/* Who asked for an entry. At one place, the later origin wins. */
typedef enum {
    FROM_TOOLCHAIN,
    FROM_DEFAULT,
    FROM_GIT,
    FROM_WORKDIR,
    FROM_GUARD, /* a built-in protection: credentials, git's hooks and configuration */
    FROM_USER,
} Origin;

enum {
    MOUNT_IS_FOLDER = 1 << 0,
    /* The target lies in one of the host's folders, so it must exist and is never created. */
    MOUNT_ON_HOST = 1 << 1,
    /* For root, whose commands run as another uid: the source's owner becomes that uid. */
    MOUNT_AS_OWNER = 1 << 2,
    /* The source is a folder of hutch's own, in which mount points may be made. */
    MOUNT_OURS = 1 << 3,
    /* Takes rights away within a host folder, so a rename on the host could undo it. */
    MOUNT_GUARD = 1 << 4,
    /* A guard for a name that does not exist yet. Nothing is mounted until it does. */
    MOUNT_ABSENT = 1 << 5,
    MOUNT_IS_SOCKET = 1 << 6,
    /* A held path: commands change a private copy, and the host's stays as it is. */
    MOUNT_HELD = 1 << 7,
    /* A held file that is a mount point, so the init has to emulate unlink and rename on it. */
    MOUNT_REPLACEABLE = 1 << 8,
    /* A held git configuration. It is a link to its copy, because git replaces it by rename. */
    MOUNT_GIT_CONFIG = 1 << 12,
    /* A held folder with nothing in it worth showing, which saves a short run the overlay. */
    MOUNT_STARTS_EMPTY = 1 << 13,
    /* A held folder that a workspace makes if it is missing, so that it can be covered at once. */
    MOUNT_PLACEHOLDER = 1 << 14,
    /* A private folder in which the init lists what commands leave: see sandbox/strays.h. */
    MOUNT_LISTED = 1 << 15,
    /*
     * A MOUNT_READ folder that gets an overlay, so that a tool can add to the host's cache without
     * changing it. Where no overlay can be made, an empty writable folder takes its place.
     */
    MOUNT_CACHE = 1 << 16,
    /* With MOUNT_CACHE: without an overlay it is shown read-only instead. */
    MOUNT_OR_READ_ONLY = 1 << 17,
    /* With MOUNT_CACHE: the workspace keeps the upper layer. See changes/caches.h.
     * In a grant: the sandbox has a mount here already, which stays. See sandbox/widen/entries.c.
     */
    MOUNT_KEPT = 1 << 18,
    /* With MOUNT_CACHE: setting the times of a file in it does nothing, and so copies nothing. */
    MOUNT_KEEPS_TIMES = 1 << 19,
    /* Only in a repair: the guard is mounted even though one is in place. */
    MOUNT_OUTDATED = 1 << 9,
    /* The guard of a socket, or a pin above it. The launch goes on if its server has removed it. */
    MOUNT_MAY_VANISH = 1 << 10,
    /* The host's /proc on the landlock backend: commands may write there even if they are root. */
    MOUNT_ROOT_MAY_WRITE = 1 << 11,
};

/* Between the parts of an overlay's `layers` and of an image's `source`. No clean path holds it. */
#define LAYER_SEPARATOR "//"

/* The next part of Mount.layers, or NULL. */
static inline const char *layers_next_part(Arena *arena, const char **rest)
{
    const char *part = *rest;
    if (!*part)
        return NULL;
    /* From the second byte, because the first part may be "/". */
    const char *end = strstr(part + 1, LAYER_SEPARATOR);
    size_t length = end ? (size_t)(end - part) : strlen(part);
    *rest = part + length + (end ? strlen(LAYER_SEPARATOR) : 0);
    return arena_slice(arena, part, length);
}

/* On a folder of a layer: nothing shows through from the layers below. */
#define OPAQUE_ATTRIBUTE "user.overlay.opaque"

/* Where the links of MOUNT_GIT_CONFIG lead: a MOUNT_TMPFS entry with MOUNT_HELD. */
#define HELD_CONFIGS "/dev/held"

typedef struct {
    MountKind kind;
    unsigned flags;
    const char *target; /* a clean path inside */
    const char *source; /* a host path is clean and has no link in it */
    const char *layers; /* an overlay's upper, work and further lower folders; see changes/ */
    uint64_t size;
    unsigned mode;
    Origin origin;
    const char *reason;
    size_t binary_size; /* of a MOUNT_FILE's `source`, where that is no text; else 0 */
} Mount;

typedef VEC(Mount) Mounts;

static inline size_t mount_source_size(const Mount *mount)
{
    return mount->binary_size ?: strlen(mount->source);
}

static inline bool mount_shows_host(const Mount *mount)
{
    return mount->kind == MOUNT_READ || mount->kind == MOUNT_WRITE;
}

/* Whether `source` is a host path whose content the entry shows. */
static inline bool mount_has_source(const Mount *mount)
{
    return mount_shows_host(mount) || mount->kind == MOUNT_OVERLAY;
}

/* Whether it is a private folder whose content takes up to `size` of memory. */
static inline bool mount_is_in_memory(const Mount *mount)
{
    return mount->kind == MOUNT_TMPFS || (mount->kind == MOUNT_IMAGE && !mount->layers);
}

static inline bool mount_is_writable(const Mount *mount)
{
    return mount->kind == MOUNT_WRITE || mount->kind == MOUNT_OVERLAY ||
           mount->kind == MOUNT_TMPFS || mount->kind == MOUNT_DEVICE || mount->kind == MOUNT_IMAGE;
}
