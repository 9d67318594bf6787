#include "helper/builtin/draft.h"

#include <fcntl.h>
#include <stdio.h>

#include "base/io.h"
#include "base/random.h"

static void choose_name(Draft *draft)
{
    unsigned long long unique = random_for_name();
    snprintf(draft->name, sizeof draft->name, DRAFT_PREFIX "%016llx", unique);
}

/* Returns whether that went well. If not, the name is another file's or nobody's. */
static bool keep_name_if(Draft *draft, bool made)
{
    if (!made)
        draft->name[0] = '\0';
    return made;
}

int draft_open(Draft *draft, int folder, mode_t mode)
{
    *draft = (Draft){-1, folder};
#ifdef O_TMPFILE
    if (access("/proc/self/fd", F_OK) == 0)
        draft->fd = openat(folder, ".", O_TMPFILE | O_RDWR | O_CLOEXEC, mode);
    if (draft->fd >= 0)
        return 0;
#endif
    choose_name(draft);
    draft->fd = openat(folder, draft->name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    return keep_name_if(draft, draft->fd >= 0) ? 0 : -1;
}

static int link_as(const Draft *draft, const char *name)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", draft->fd);
    return linkat(AT_FDCWD, path, draft->folder, name, AT_SYMLINK_FOLLOW);
}

int draft_commit(Draft *draft, const char *name)
{
    if (!draft->name[0]) {
        if (link_as(draft, name) == 0)
            return 0;
        choose_name(draft);
        if (!keep_name_if(draft, link_as(draft, draft->name) == 0))
            return -1;
    }
    if (renameat(draft->folder, draft->name, draft->folder, name) < 0)
        return -1;
    draft->name[0] = '\0';
    return 0;
}

void draft_close(Draft *draft)
{
    int saved = errno;
    if (draft->name[0])
        unlinkat(draft->folder, draft->name, 0);
    draft->name[0] = '\0';
    close_fd(&draft->fd);
    errno = saved;
}
