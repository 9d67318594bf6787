#include "helper/stages.h"

#include <sys/resource.h>

#include "os/process.h"

uint64_t raise_open_files(void)
{
    struct rlimit limit = {0};
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
    return limit.rlim_cur;
}

int receive_plan(Setup *setup, Error *err)
{
    /* The Setup points into it for as long as the process lives. */
    static Frame frame;
    if (frame.head.type == 0 &&
        (frame_receive(LIFELINE_FD, &frame, WIRE_MAX_SETUP, 0) < 0 || plan_read(&frame, setup) < 0))
        return fail_errno_as(err, "protocol", "read the plan");
    return 0;
}

int tell_host(MessageType type, const void *data, size_t size, int fd, Error *err)
{
    if (message_send(LIFELINE_FD, type, data, size, fd) < 0)
        return fail_errno(err, "report to the host");
    return 0;
}

static int receive_setup(Setup *setup, Error *err)
{
    AUTO_FRAME Frame frame = {0};
    if (close_from(LIFELINE_FD + 1) < 0)
        return fail_errno(err, "close inherited descriptors");
    if (frame_receive(LIFELINE_FD, &frame, WIRE_MAX_REPLY, 0) < 0 || setup_read(&frame, setup) < 0)
        return fail_errno_as(err, "protocol", "read the set-up");
    return 0;
}

_Noreturn void stage_run(Stage *stage)
{
    static Setup setup;
    Error err = {0};
    if (receive_setup(&setup, &err) == 0 && stage(&setup, &err) == 0)
        _exit(0);
    failure_send(LIFELINE_FD, &err);
    _exit(125);
}
