#include "workspace/job_archive.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>

#include "base/io.h"
#include "workspace/jobs.h"

#define FOLDER "jobs"

typedef struct {
    char text[40];
} FileName;

static FileName file_name(int id, const char *suffix)
{
    FileName name;
    snprintf(name.text, sizeof name.text, FOLDER "/%d.%s", id, suffix);
    return name;
}

static int compare_ids(const void *a, const void *b)
{
    return *(const int *)a - *(const int *)b;
}

void job_archive_ids(const Store *store, JobIds *ids)
{
    AUTO_DIR DIR *listing = open_listing(store->folder, FOLDER);
    for (struct dirent *entry; listing && (entry = next_entry(listing));) {
        char *suffix;
        long id = strtol(entry->d_name, &suffix, 10);
        if (id > 0 && id < INT_MAX && same(suffix, ".json"))
            vec_push(ids, (int)id);
    }
    vec_sort(ids, compare_ids);
}

/* No fsync: it would cost more than a short job, and hold up the output of all the others. */
int job_archive_save(const Store *store, int id, const json_t *description, const Buf *log,
                     Error *err)
{
    AUTO_ARENA Arena arena = {0};
    if (!store_make_folder(store, FOLDER, &arena, err) ||
        (log && store_write_unflushed(store, file_name(id, "log").text, log, err) < 0))
        return -1;
    AUTO_BUF Buf text = {0};
    json_add(&text, description, false);
    return store_write_unflushed(store, file_name(id, "json").text, &text, err);
}

json_t *job_archive_load(const Store *store, int id, Buf *log, Error *err)
{
    AUTO_BUF Buf text = {0};
    AUTO_JSON json_t *description = NULL;
    if (read_file_at(store->folder, file_name(id, "json").text, &text, STORE_MAX_RECORD) == 0)
        description = json_loadb(buf_text(&text), text.size, 0, NULL);
    if (!json_is_object(description)) {
        fail(err, "no_job", "there is no job %d in this workspace", id);
        return NULL;
    }
    if (log && read_file_at(store->folder, file_name(id, "log").text, log, JOB_LOG_SIZE) < 0)
        buf_free(log);
    return TAKE(description);
}

void job_archive_extend_start(const Store *store, int id, uint64_t offset, const char *data,
                              size_t size)
{
    int flags = O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC | (offset == 0 ? O_TRUNC : 0);
    AUTO_CLOSE int file = openat(store->folder, file_name(id, "start").text, flags, 0600);
    /* After a write that failed the file stays short, and its readers see the gap. */
    if (file >= 0 && lseek(file, 0, SEEK_END) == (off_t)offset)
        best_effort(write_all(file, data, size));
}

size_t job_archive_read_start(const Store *store, int id, uint64_t offset, size_t limit, Buf *out)
{
    AUTO_CLOSE int file =
        openat(store->folder, file_name(id, "start").text, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    char *room = file < 0 ? NULL : buf_room(out, limit);
    ssize_t count = room ? pread(file, room, limit, (off_t)offset) : 0;
    if (count <= 0)
        return 0;
    buf_resize(out, out->size + (size_t)count);
    return (size_t)count;
}

void job_archive_forget(const Store *store, int id)
{
    unlinkat(store->folder, file_name(id, "start").text, 0);
    unlinkat(store->folder, file_name(id, "log").text, 0);
    unlinkat(store->folder, file_name(id, "json").text, 0);
}
