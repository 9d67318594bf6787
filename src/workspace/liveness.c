#include "workspace/liveness.h"

#include <poll.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "os/process.h"
#include "workspace/link.h"

enum {
    CHECK_GAP_MS = 500,
    REST_MS = 2000, /* after a probe that was answered */
    /* Most answers come this soon, and then the probe need not tie up a descriptor. */
    PROMPT_MS = 5,
    /* A keeper that SIGSTOP holds will not answer; any other may just be short of processor time.
     */
    MAX_SEEN_STOPPED = 4,
    MAX_UNANSWERED = 30,
};

Liveness liveness_begin(const Handle *handle)
{
    return (Liveness){.handle = handle, .due_us = deadline_in_ms(CHECK_GAP_MS), .probe = -1};
}

void liveness_end(Liveness *liveness)
{
    close_fd(&liveness->probe);
}

void liveness_heard(Liveness *liveness)
{
    liveness_end(liveness);
    *liveness = liveness_begin(liveness->handle);
}

static int fail_frozen(const Handle *handle, pid_t keeper, bool is_stopped, Error *err)
{
    if (is_stopped) {
        fail(err, "frozen", "the workspace's keeper, process %d, has been stopped by a signal",
             (int)keeper);
        return with_fix(err, "kill -CONT %d", (int)keeper);
    }
    fail(err, "frozen", "the workspace's keeper has not answered for %d s",
         MAX_UNANSWERED * CHECK_GAP_MS / 1000);
    if (handle->owner)
        return with_fix(err, "close the sandbox, and open another");
    return with_fix(err, "hutch stop %s", handle->name);
}

/* A keeper that does not listen has yet to start, or is ending. It can only be seen to be stopped.
 */
static void send_probe(Liveness *liveness)
{
    Error ignored;
    AUTO_STORE Store *store = store_open(liveness->handle->state, liveness->handle->name, &ignored);
    liveness->probe = store ? link_connect(store) : -1;
    if (liveness->probe < 0) {
        liveness->keeper = store ? store_keeper_pid(store) : 0;
        return;
    }
    liveness->keeper = link_peer(liveness->probe);
    shutdown(liveness->probe, SHUT_WR);
}

int liveness_check(Liveness *liveness, Error *err)
{
    if (now_us() < liveness->due_us)
        return 0;
    liveness->due_us = deadline_in_ms(CHECK_GAP_MS);
    bool is_new = liveness->probe < 0;
    if (is_new)
        send_probe(liveness);
    bool is_asked = liveness->probe >= 0;
    if (is_asked &&
        poll(&(struct pollfd){liveness->probe, POLLIN}, 1, is_new ? PROMPT_MS : 0) > 0) {
        liveness_heard(liveness);
        liveness->due_us = deadline_in_ms(REST_MS);
        return 0;
    }
    bool is_stopped = liveness->keeper > 0 && process_is_stopped(liveness->keeper);
    liveness->seen_stopped = is_stopped ? liveness->seen_stopped + 1 : 0;
    liveness->unanswered += is_asked;
    if (liveness->seen_stopped < MAX_SEEN_STOPPED && liveness->unanswered < MAX_UNANSWERED)
        return 0;
    return fail_frozen(liveness->handle, liveness->keeper, is_stopped, err);
}

int liveness_wait(Liveness *liveness, int socket, short events, Error *err)
{
    while (poll(&(struct pollfd){socket, events}, 1, ms_until(liveness->due_us)) <= 0)
        if (liveness_check(liveness, err) < 0)
            return -1;
    liveness_heard(liveness);
    return 0;
}
