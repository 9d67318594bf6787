/* An ACL is the extended attribute system.posix_acl_access, and needs no code of its own. */
#include "helper/builtin/attributes.h"

#include <linux/limits.h>
#include <sys/xattr.h>

#include "base/util.h"

enum {
    OVERFLOW_ID = 65534 /* how every id looks that the user namespace does not map */
};

static bool copy_ids(const struct stat *old, int file)
{
    if (old->st_uid == OVERFLOW_ID || old->st_gid == OVERFLOW_ID)
        return false;
    /* Root's filter makes chown succeed and do nothing, so only fstat can tell. */
    best_effort(fchown(file, old->st_uid, old->st_gid));
    struct stat made;
    return fstat(file, &made) == 0 && made.st_uid == old->st_uid && made.st_gid == old->st_gid;
}

/* Makes the new file agree with the old one on this name. */
static bool copy_attribute(const char *path, int file, const char *name)
{
    static char wanted[XATTR_SIZE_MAX];
    static char present[XATTR_SIZE_MAX];
    ssize_t size = getxattr(path, name, wanted, sizeof wanted);
    if (size < 0)
        return errno == ENODATA && fremovexattr(file, name) == 0;
    /* A security label is usually right already, and setting it may be forbidden. */
    if (fgetxattr(file, name, present, sizeof present) == size &&
        memcmp(wanted, present, (size_t)size) == 0)
        return true;
    return fsetxattr(file, name, wanted, (size_t)size, 0) == 0;
}

/* `size` is what listxattr returned. */
static bool copy_listed(const char *path, int file, const char *names, ssize_t size)
{
    bool has_all = size >= 0 || errno == ENOTSUP;
    for (ssize_t at = 0; at < size; at += (ssize_t)strlen(names + at) + 1)
        has_all &= copy_attribute(path, file, names + at);
    return has_all;
}

bool attributes_copy(const char *path, const struct stat *old, int file)
{
    static char names[XATTR_LIST_MAX];
    bool has_all = copy_ids(old, file);
    /* First those that the new file was born with, such as its folder's default ACL. */
    has_all &= copy_listed(path, file, names, flistxattr(file, names, sizeof names));
    has_all &= copy_listed(path, file, names, listxattr(path, names, sizeof names));
    return has_all;
}
