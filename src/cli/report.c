#include "cli/report.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/io.h"
#include "base/path.h"
#include "base/random.h"
#include "base/replace.h"
#include "policy/resolve.h"

static int open_stream(const char *path)
{
    /* Opening one of our own descriptors anew would lose its offset, and fails for a socket. */
    int fd = same(path, "/dev/stdout")   ? STDOUT_FILENO
             : same(path, "/dev/stderr") ? STDERR_FILENO
                                         : -1;
    if (starts_with(path, "/dev/fd/") || starts_with(path, "/proc/self/fd/"))
        fd = (int)strtol(path_name(path), NULL, 10);
    return fd >= 0 ? fcntl(fd, F_DUPFD_CLOEXEC, 0) : open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY);
}

/* An earlier run could have planted any link that lies in the current folder. */
static int open_folder(Arena *arena, const char *folder)
{
    AUTO_FREE char *here = getcwd(NULL, 0);
    Resolved found;
    if (!here || !resolve_path(arena, path_join(arena, here, folder), &found))
        return -1;
    errno = ELOOP;
    for (size_t i = 0; i < found.link_count; i++)
        if (!same(here, "/") && path_within(found.links[i].path, here) &&
            !path_within(found.real, here))
            return -1;
    return open(found.real, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

int report_open(ReportFile *report, const char *path, Error *err)
{
    *report = (ReportFile){.path = path, .folder = -1, .stream = -1};
    if (!path)
        return 0;
    struct stat info;
    bool exists = lstat(path, &info) == 0;
    if ((starts_with(path, "/dev/") && exists && !S_ISREG(info.st_mode)) ||
        starts_with(path, "/proc/self/fd/")) {
        report->stream = open_stream(path);
        return report->stream < 0 ? fail_errno_as(err, "usage", "open the report %s", path) : 0;
    }
    AUTO_ARENA Arena arena = {0};
    const char *folder = strchr(path, '/') ? path_parent(&arena, path) : ".";
    errno = EISDIR;
    if (*path_name(path) && !(exists && S_ISDIR(info.st_mode)) && access(folder, W_OK) == 0)
        report->folder = open_folder(&arena, folder);
    if (report->folder < 0 && errno == ELOOP) {
        fail(err, "usage", "the report %s goes through a link that leads out of this folder", path);
        return with_fix(err, "if that is where it belongs, name the real path");
    }
    return report->folder < 0 ? fail_errno_as(err, "usage", "write the report to %s", path) : 0;
}

static int replace(int folder, const char *name, const Buf *text)
{
    char draft[32];
    snprintf(draft, sizeof draft, ".hutch-report-%08x", (unsigned)random_for_name());
    return replace_at(folder, name, text, (Replacement){.draft = draft, .mode = 0666});
}

int report_write(const ReportFile *report, const json_t *value, Error *err)
{
    if (report->folder < 0 && report->stream < 0)
        return 0;
    AUTO_BUF Buf text = {0};
    json_add(&text, value, report->is_indented);
    buf_putc(&text, '\n');
    if (text.failed)
        return fail_memory(err);
    if ((report->stream >= 0 ? write_all(report->stream, text.data, text.size)
                             : replace(report->folder, path_name(report->path), &text)) < 0)
        return fail_errno_as(err, "output", "write the report to %s", report->path);
    return 0;
}

void report_close(ReportFile *report)
{
    close_fd(&report->folder);
    close_fd(&report->stream);
}
