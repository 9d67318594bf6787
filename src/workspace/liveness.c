#include "workspace/liveness.h"

#include <poll.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "os/process.h"
#include "workspace/link.h"

enum {
    CHECK_GAP_MS = 500,
    MIN_CHECK_GAP_MS = 25,
    REST_GAPS = 4, /* after a probe that was answered */
    /* Most answers come this soon, and then the probe need not tie up a descriptor. */
    PROMPT_MS = 5,
    /* A keeper that SIGSTOP holds will not answer; any other may just be short of processor time.
     */
    MAX_SEEN_STOPPED = 4,
    MAX_UNANSWERED = 30,
    MIN_SILENCE_MS = 5000, /* however short the command's time-out is */
};

static Liveness begin(const Handle *handle, int gap_ms)
{
    return (Liveness){
        .handle = handle, .gap_ms = gap_ms, .due_us = deadline_in_ms(gap_ms), .probe = -1};
}

Liveness liveness_begin(const Handle *handle)
{
    return begin(handle, CHECK_GAP_MS);
}

Liveness liveness_begin_impatient(const Handle *handle)
{
    /* The spare gaps are for what each wait runs over. */
    uint64_t gap_ms = handle->patience_us / 1000 / (MAX_UNANSWERED + 5);
    if (!handle->patience_us || gap_ms > CHECK_GAP_MS)
        return liveness_begin(handle);
    return begin(handle, MAX((int)gap_ms, MIN_CHECK_GAP_MS));
}

void liveness_heed_timeout(Sandbox *workspace, const Command *command)
{
    Error ignored;
    Handle *handle = handle_of(workspace, &ignored);
    if (handle && policy_has(command->options, OPT_TIMEOUT))
        handle->patience_us = policy_number(command->options, OPT_TIMEOUT);
}

void liveness_end(Liveness *liveness)
{
    close_fd(&liveness->probe);
}

void liveness_heard(Liveness *liveness)
{
    liveness_end(liveness);
    *liveness = begin(liveness->handle, liveness->gap_ms);
}

static int fail_frozen(const Liveness *liveness, bool is_stopped, Error *err)
{
    const Handle *handle = liveness->handle;
    pid_t keeper = liveness->keeper;
    if (is_stopped) {
        fail(err, "frozen", "the workspace's keeper, process %d, has been stopped by a signal",
             (int)keeper);
        return with_fix(err, "kill -CONT %d", (int)keeper);
    }
    fail(err, "frozen", "the workspace's keeper has not answered for %g s",
         liveness->unanswered * liveness->gap_ms / 1000.0);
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
    liveness->due_us = deadline_in_ms(liveness->gap_ms);
    bool is_new = liveness->probe < 0;
    if (is_new)
        send_probe(liveness);
    bool is_asked = liveness->probe >= 0;
    if (is_asked &&
        poll(&(struct pollfd){liveness->probe, POLLIN}, 1, is_new ? PROMPT_MS : 0) > 0) {
        liveness_heard(liveness);
        liveness->due_us = deadline_in_ms(REST_GAPS * liveness->gap_ms);
        return 0;
    }
    bool is_stopped = liveness->keeper > 0 && process_is_stopped(liveness->keeper);
    liveness->seen_stopped = is_stopped ? liveness->seen_stopped + 1 : 0;
    liveness->unanswered += is_asked;
    int max_unanswered = MAX(MAX_UNANSWERED, MIN_SILENCE_MS / liveness->gap_ms);
    if (liveness->seen_stopped < MAX_SEEN_STOPPED && liveness->unanswered < max_unanswered)
        return 0;
    return fail_frozen(liveness, is_stopped, err);
}

int liveness_wait(Liveness *liveness, int socket, short events, Error *err)
{
    while (poll(&(struct pollfd){socket, events}, 1, ms_until(liveness->due_us)) <= 0)
        if (liveness_check(liveness, err) < 0)
            return -1;
    liveness_heard(liveness);
    return 0;
}
