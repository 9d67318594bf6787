/* `hutch privileged`: the child's side of sandbox/privileged.h. */
#include "sandbox/privileged.h"

#include "base/tree.h"
#include "cli/workspace/commands.h"
#ifndef __APPLE__
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>

#include "changes/image_root.h"
#include "changes/owned.h"
#include "keeper/changes.h"
#include "workspace/review/root_diff.h"
#endif

typedef json_t *Work(const json_t *request, const int *fds, Error *err);

static json_t *done(int status)
{
    return status < 0 ? NULL : json_true();
}

static json_t *remove_tree(const json_t *request, const int *fds, Error *err)
{
    AUTO_BUF Buf name = {0};
    json_add_exact(&name, json_object_get(request, "name"));
    return done(tree_remove(fds[0], buf_text(&name)) < 0
                    ? fail_errno_as(err, "state", "remove %s", buf_text(&name))
                    : 0);
}

#ifndef __APPLE__
static json_t *own_layer(const json_t *request UNUSED, const int *fds, Error *err)
{
    return done(owned_layer_make(fds[0], err));
}

static json_t *snapshot(const json_t *request, const int *fds, Error *err)
{
    return done(image_root_serve(request, fds, err));
}

static json_t *diff(const json_t *request, const int *fds UNUSED, Error *err)
{
    return root_diff_serve(request, changes_diff_for_model, err);
}
#endif

static const struct {
    const char *name;
    Work *work;
} works[] = {
    {"remove", remove_tree},
#ifndef __APPLE__
    {"own_layer", own_layer},
    {"snapshot", snapshot},
    {"diff", diff},
#endif
};

/* The caller holds the workspace's locks for us. Once it is killed, others may use the files. */
static void end_with_caller(void)
{
#ifndef __APPLE__
    struct pollfd caller = {PRIVILEGED_FD, POLLRDHUP};
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || poll(&caller, 1, 0) > 0)
        _exit(1);
#endif
}

static json_t *serve(Frame *frame, Error *err)
{
    AUTO_JSON json_t *request = privileged_read(&frame->body, err);
    if (!request || privileged_enter(err) < 0)
        return NULL;
    end_with_caller();
    for (size_t i = 0; i < COUNT(works); i++)
        if (same(works[i].name, json_get_text(request, "do") ?: ""))
            return works[i].work(request, frame->fds, err);
    fail(err, "installation", "hutch and libhutch are of different releases");
    return NULL;
}

static int run(const Arguments *arguments UNUSED, Error *err)
{
    AUTO_FRAME Frame frame = {0};
    if (frame_receive(PRIVILEGED_FD, &frame, PRIVILEGED_MAX_FRAME, 0) < 0)
        return fail(err, "usage", "only hutch itself runs this subcommand");
    AUTO_JSON json_t *answer = serve(&frame, err);
    AUTO_JSON json_t *error = answer ? NULL : json_from_error_with_errno(err);
    return privileged_answer(answer ? PRIVILEGED_ANSWER : PRIVILEGED_FAILED, answer ?: error) < 0;
}

const Subcommand privileged_subcommand = {.name = PRIVILEGED_COMMAND, .usage = "", .run = run};
