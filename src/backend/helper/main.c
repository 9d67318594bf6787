/* hutch-init VERSION STAGE. Only the library starts it. */
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "backend/helper/stages.h"
#include "os/process.h"

static const struct {
    const char *name;
    int (*run)(Setup *setup, Error *err);
} stages[] = {
#ifdef __APPLE__
    {"seatbelt", stage_seatbelt},
    {"none", stage_none},
#else
    {"native", stage_native}, {"bwrap", stage_bwrap},   {"landlock", stage_landlock},
    {"none", stage_none},     {"repair", stage_repair}, {"probe", stage_probe},
#endif
};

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

static int run_stage(const char *version, const char *name, Error *err)
{
    if (!same(version, WIRE_VERSION)) {
        fail(err, "installation", "hutch-init is from another release than the library");
        return with_fix(err, "install both from one build");
    }
    static Setup setup;
    AUTO_FRAME Frame frame = {0};
    if (close_from(LIFELINE_FD + 1) < 0)
        return fail_errno(err, "close inherited descriptors");
    if (frame_receive(LIFELINE_FD, &frame, WIRE_MAX_REPLY, 0) < 0 || setup_read(&frame, &setup) < 0)
        return fail_errno_as(err, "protocol", "read the set-up");
    for (size_t i = 0; i < COUNT(stages); i++)
        if (same(name, stages[i].name))
            return stages[i].run(&setup, err);
    return fail(err, "installation", "hutch-init was built without the stage %s", name);
}

int main(int argc, char **argv)
{
    struct stat lifeline;
    if (argc != 3 || fstat(LIFELINE_FD, &lifeline) < 0 || !S_ISSOCK(lifeline.st_mode)) {
        fputs("hutch-init is a part of hutch, and is not run by hand\n", stderr);
        return 125;
    }
    Error err = {0};
    int result = run_stage(argv[1], argv[2], &err);
    if (result < 0)
        failure_send(LIFELINE_FD, &err);
    _exit(result < 0 ? 125 : 0);
}
