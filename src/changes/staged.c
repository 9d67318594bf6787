#include "changes/staged.h"

#include "base/path.h"
#include "policy/git/index.h"

enum {
    LARGEST_INDEX = 256 * MIB
};

bool is_git_index(const char *path, mode_t mode, bool in_git)
{
    return S_ISREG(mode) && same(path_name(path), "index") &&
           (in_git || starts_with(path, ".git/") || strstr(path, "/.git/"));
}

uint64_t staged_hash(int fd)
{
    AUTO_BUF Buf index = {0};
    return fd < 0 || content_read(fd, S_IFREG, &index, LARGEST_INDEX) < 0 ? 0 : index_hash(&index);
}
