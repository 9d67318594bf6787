#include "helper/builtin/attributes.h"

#include <copyfile.h>
#include <fcntl.h>

#include "base/util.h"

bool attributes_copy(const char *path, const struct stat *old, int file)
{
    bool has_ids = fchown(file, old->st_uid, old->st_gid) == 0;
    AUTO_CLOSE int from = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    return from >= 0 && fcopyfile(from, file, NULL, COPYFILE_ACL | COPYFILE_XATTR) == 0 && has_ids;
}
