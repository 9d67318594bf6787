#include "backend/stage.h"

#include <sys/socket.h>

#include "base/clock.h"
#include "os/process.h"
#include "os/socket.h"
#include "os/spawn.h"

enum {
    /* A launch takes milliseconds. This is for one that hangs, on a dead network file system say.
     */
    ANSWER_TIMEOUT_US = 60 * 1000 * 1000
};

pid_t stage_spawn(const char *stage, int lifeline, Error *err)
{
    const char *argv[] = {"hutch-init", WIRE_VERSION, stage, NULL};
    int fds[] = {-1, -1, -1, [LIFELINE_FD] = lifeline};
    return program_spawn(PROGRAM_INIT, argv, NULL, fds, COUNT(fds), err);
}

int stage_receive(int lifeline, Frame *frame, Error *err)
{
    frame_clear(frame);
    if (frame_receive(lifeline, frame, WIRE_MAX_REPLY, now_us() + ANSWER_TIMEOUT_US) == 0)
        return frame->head.type == MESSAGE_FAILED ? failure_read(frame, err) : 0;
    if (errno == ECONNRESET)
        return fail(err, "sandbox_ended", "hutch-init ended without a word; was it killed?");
    return fail_errno_as(err, errno == ETIMEDOUT ? "timeout" : "system", "hear from hutch-init");
}

int stage_send(int lifeline, int (*send)(int, const Setup *), const Setup *setup, Error *err)
{
    if (send(lifeline, setup) < 0 && errno != EPIPE && errno != ECONNRESET)
        return fail_errno(err, "send the plan to hutch-init");
    return 0;
}

int stage_start(const char *stage, const Setup *setup, pid_t *pid, Error *err)
{
    int ends[2];
    if (socket_pair(SOCK_STREAM, ends) < 0)
        return fail_errno(err, "make a socket pair");
    AUTO_CLOSE int lifeline = ends[0];
    *pid = stage_spawn(stage, ends[1], err);
    close(ends[1]);
    if (*pid < 0)
        return -1;
    if (stage_send(lifeline, setup_send, setup, err) == 0 &&
        stage_send(lifeline, plan_send, setup, err) == 0)
        return take_fd(&lifeline);
    close_fd(&lifeline);
    process_reap(*pid);
    return -1;
}
