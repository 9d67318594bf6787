#include "policy/host.h"

#include "base/io.h"
#include "base/text.h"

static _Thread_local struct {
    int errnum;
    char path[256];
} trouble;

void host_forget_trouble(void)
{
    trouble.errnum = 0;
}

int host_check_trouble(Error *err)
{
    errno = trouble.errnum;
    if (!errno)
        return 0;
    fail_errno(err, "look at %s", trouble.path);
    return trouble.errnum == EAGAIN ? with_fix(err, "end the process that holds a lease on it")
                                    : -1;
}

void host_note_failure(const char *path)
{
    if (trouble.errnum || !is_passing_trouble(errno))
        return;
    trouble.errnum = errno;
    text_fit(trouble.path, sizeof trouble.path, path);
    errno = trouble.errnum;
}

static int noted(int result, const char *path)
{
    if (result < 0)
        host_note_failure(path);
    return result;
}

int host_lstat(const char *path, struct stat *info)
{
    return noted(lstat(path, info), path);
}

int host_stat(const char *path, struct stat *info)
{
    return noted(stat(path, info), path);
}

struct dirent *host_next_entry(DIR *listing, const char *path)
{
    errno = 0;
    struct dirent *entry = next_entry(listing);
    if (!entry)
        host_note_failure(path);
    return entry;
}
