#include "changes/staged.h"

#include "policy/git/index.h"

enum {
    LARGEST_INDEX = 256 * MIB
};

bool is_git_index(const char *path, mode_t mode)
{
    return S_ISREG(mode) && ends_with(path, "/index") &&
           (starts_with(path, ".git/") || strstr(path, "/.git/"));
}

uint64_t staged_hash(int fd)
{
    AUTO_BUF Buf index = {0};
    return fd < 0 || content_read(fd, S_IFREG, &index, LARGEST_INDEX) < 0 ? 0 : index_hash(&index);
}

uint64_t staged_hash_at(int folder, const char *name, const Facts *facts)
{
    AUTO_CLOSE int fd = content_open(folder, name, S_IFREG);
    uint64_t hash = staged_hash(fd);
    Facts now;
    return hash && facts_at(fd, "", &now) == 0 && now.inode == facts->inode &&
                   now.changed == facts->changed
               ? hash
               : 0;
}
