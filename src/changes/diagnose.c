#include "changes/diagnose.h"

#include <fcntl.h>
#include <limits.h>
#include <mntent.h>
#include <stdio.h>
#include <sys/statfs.h>
#include <sys/xattr.h>

#include "base/io.h"
#include "base/path.h"
#include "base/text.h"
#include "changes/layers.h"

enum {
    OWNERS_SAMPLED = 24 /* start-up must not follow the number of files */
};

static const struct {
    uint32_t magic;
    const char *name;
} unfit_file_systems[] = {
    {0x794c7630, "overlayfs"}, {0x6969, "NFS"},      {0xff534d42, "CIFS"},
    {0xfe534d42, "SMB"},       {0x65735546, "FUSE"}, {0x01021997, "9p"},
    {0xf15f, "eCryptfs"},      {0x00c36400, "Ceph"}, {0x0bd00bd0, "Lustre"},
};

/* overlayfs ignores mounts beneath its lower folder. It would show what they cover, or fail. */
static int refuse_mounts_beneath(const char *source, Error *err)
{
    FILE *table = setmntent("/proc/self/mounts", "re");
    if (!table)
        return 0;
    char line[3 * PATH_MAX];
    struct mntent entry;
    bool found = false;
    while (!found && getmntent_r(table, &entry, line, sizeof line))
        found = path_within(entry.mnt_dir, source) && !same(entry.mnt_dir, source);
    endmntent(table);
    if (!found)
        return 0;
    fail(err, "overlay", "%s cannot be copy-on-write, because %s beneath it is a mount point",
         source, entry.mnt_dir);
    return with_fix(err, "unmount it, or choose a folder with no mount beneath it");
}

/* NULL if none is met. */
static const char *find_foreign(const char *source, Arena *arena)
{
    AUTO_DIR DIR *listing = open_listing(AT_FDCWD, source);
    const struct dirent *entry;
    for (int i = 0; listing && i < OWNERS_SAMPLED && (entry = next_entry(listing)); i++) {
        Facts facts;
        if (facts_at(dirfd(listing), entry->d_name, &facts) == 0 && facts.mode &&
            (facts.uid != geteuid() || facts.gid != getegid()))
            return path_join(arena, source, entry->d_name);
    }
    return NULL;
}

/* A user's sandbox maps one uid and gid, and overlayfs cannot copy up files of other ids. */
static void warn_of_owners(Plan *plan, const char *source)
{
    const char *foreign = geteuid() == 0 ? NULL : find_foreign(source, &plan->arena);
    if (!foreign)
        return;
    AUTO_BUF Buf text = {0};
    text_add_quoted(&text, foreign);
    buf_printf(&text,
               " has an owner or group that the sandbox lacks, so changing it on the overlay fails "
               "(\"Value too large for defined data type\", or \"Permission denied\"); "
               "to mend that: chown -R %u:%u ",
               geteuid(), getegid());
    text_add_quoted(&text, source);
    vec_push(&plan->warnings, arena_copy(&plan->arena, buf_text(&text)));
}

int diagnose_source(Plan *plan, const Mount *overlay, Error *err)
{
    warn_of_owners(plan, overlay->source);
    return refuse_mounts_beneath(overlay->source, err);
}

int diagnose_overlap(const Plan *plan, const char *layers, Error *err)
{
    vec_each (mount, &plan->mounts)
        if (mount->kind == MOUNT_OVERLAY &&
            (path_within(layers, mount->source) || path_within(mount->source, layers)))
            return fail(err, "overlay", "layers may not overlap, but %s and %s do", layers,
                        mount->source);
    return 0;
}

/* Whether an entry deeper than `mount` takes the place of `target`. */
static bool is_covered(const Plan *plan, const Mount *mount, const char *target)
{
    for (const Mount *other = mount + 1; other < plan->mounts.items + plan->mounts.count; other++)
        if (other->kind != MOUNT_PIN && !(other->flags & MOUNT_ABSENT) &&
            path_within(target, other->target))
            return true;
    return false;
}

int diagnose_exposure(const Plan *plan, const char *layers, Error *err)
{
    AUTO_ARENA Arena arena = {0};
    vec_each (mount, &plan->mounts) {
        if (!mount_shows_host(mount))
            continue;
        if (path_within(mount->source, layers) ||
            (path_within(layers, mount->source) &&
             !is_covered(plan, mount, path_move(&arena, layers, mount->source, mount->target))))
            return fail(err, "overlay", "the layer %s would be visible inside, through %s", layers,
                        mount->source);
    }
    return 0;
}

int diagnose_file_system(int fd, const char *layers, Error *err)
{
    struct statfs about;
    if (fstatfs(fd, &about) < 0)
        return fail_errno(err, "inspect %s", layers);
    for (size_t i = 0; i < COUNT(unfit_file_systems); i++)
        if ((uint32_t)about.f_type == unfit_file_systems[i].magic)
            return fail(err, "overlay", "%s is on %s, which cannot hold the changes of an overlay",
                        layers, unfit_file_systems[i].name);
    if (fgetxattr(fd, OPAQUE_ATTRIBUTE, NULL, 0) < 0 && errno == ENOTSUP)
        return fail(err, "overlay",
                    "the file system of %s has no user attributes, which an "
                    "overlay needs",
                    layers);
    return 0;
}
