#include "tools/changed/search.h"

#include <fcntl.h>

#include "base/clock.h"
#include "base/path.h"
#include "helper/builtin/tools.h"
#include "os/nofollow.h"
#include "tools/limits.h"
#include "wire/frame.h"
#include "workspace/builtin_call.h"

/* Some clients show a model the structured result, so a long list is cut like long output. */
enum {
    FILES_ALWAYS_LISTED = 100,
    MOST_LIST_BYTES = 16000,
};

/* Opened inside, it shows the sandbox's mounts: hidden folders stay hidden. */
static int fetch_workdir(Toolbox *toolbox, const char *path)
{
    AUTO_BUILTIN_CALL BuiltinCall call = BUILTIN_CALL;
    call.timeout_us = QUERY_TIMEOUT_US;
    const char *argv[] = {BUILTIN_SEND_FOLDER, path, NULL};
    AUTO_FRAME Frame frame = {0};
    Error ignored;
    if (builtin_call_start(&call, toolbox->sandbox, argv, "open", path, &ignored) < 0 ||
        frame_receive(call.socket, &frame, 0, now_us() + QUERY_TIMEOUT_US) < 0)
        return -1;
    return frame_take_fd(&frame, 0);
}

static int open_lower(const Plan *plan)
{
    vec_each (mount, &plan->mounts)
        if (mount->kind == MOUNT_OVERLAY && same(mount->target, plan->workdir_at ?: ""))
            return open_nofollow(mount->source, O_FOLDER);
    return -1;
}

void change_search_begin(ChangeSearch *search, Toolbox *toolbox)
{
    const Plan *plan = sandbox_plan(toolbox->sandbox);
    pthread_mutex_lock(&toolbox->lock);
    /* All of an image would be too much to watch, so there it is the folder that calls start in. */
    const char *place = plan->workdir                          ? plan->workdir_at
                        : plan->image && !same(plan->cwd, "/") ? plan->cwd
                                                               : NULL;
    int workdir = !toolbox->tracker && place ? fetch_workdir(toolbox, place) : -1;
    if (workdir >= 0)
        toolbox->tracker = tracker_new(workdir, open_lower(plan));
    *search = (ChangeSearch){.tracker = toolbox->tracker};
    pthread_mutex_unlock(&toolbox->lock);

    if (search->tracker)
        tracker_begin(search->tracker, &search->span);
    else
        search->span.incomplete = place || plan->image;
}

static int compare_files(const void *a, const void *b)
{
    return path_compare(((const ChangedFile *)a)->path, ((const ChangedFile *)b)->path);
}

static void cut_list(Span *span)
{
    size_t bytes = 0;
    for (size_t i = 0; i < span->files.count; i++) {
        bytes += strlen(span->files.items[i].path);
        if (i >= FILES_ALWAYS_LISTED && bytes > MOST_LIST_BYTES) {
            span->files.count = i;
            span->incomplete = true;
        }
    }
}

void change_search_end(ChangeSearch *search)
{
    if (!search->tracker)
        return;
    tracker_end(TAKE(search->tracker), &search->span);
    cut_list(&search->span);
    vec_sort(&search->span.files, compare_files);
}

void change_search_free(ChangeSearch *search)
{
    change_search_end(search);
    vec_free(&search->span.files);
    arena_free(&search->span.arena);
}
