#include "backend/backend.h"

#include <signal.h>
#include <sys/socket.h>

#include "backend/diagnose.h"
#include "base/io.h"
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

/* A stage that has failed already has left its reason on the lifeline, for the next read. */
static int send_setup(int lifeline, const Setup *setup, Error *err)
{
    if (setup_send(lifeline, setup) < 0 && errno != EPIPE && errno != ECONNRESET)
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
    if (send_setup(lifeline, setup, err) == 0)
        return take_fd(&lifeline);
    close_fd(&lifeline);
    process_reap(*pid);
    return -1;
}

static int await_ready(Launched *launched, Error *err)
{
    AUTO_FRAME Frame frame = {0};
    if (stage_receive(launched->lifeline, &frame, err) < 0)
        return -1;
    launched->watch = frame_take_fd(&frame, 0);
    if (frame.head.type != MESSAGE_INIT ||
        message_read(&frame, &launched->init, sizeof launched->init) < 0)
        return failure_read(&frame, err);
    if (stage_receive(launched->lifeline, &frame, err) < 0)
        return -1;
    if (frame.head.type != MESSAGE_READY ||
        message_read(&frame, &launched->standing, sizeof launched->standing) < 0)
        return failure_read(&frame, err);
    for (size_t i = 0; i < COUNT(launched->for_repairs); i++)
        launched->for_repairs[i] = frame_take_fd(&frame, i);
    return 0;
}

static int start(const Plan *plan, Setup setup, Launched *launched, Error *err)
{
    int ends[2];
    if (socket_pair(SOCK_STREAM, ends) < 0)
        return fail_errno(err, "make a socket pair");
    launched->lifeline = ends[0];
    launched->helper = launched->backend->spawn(plan, ends[1], err);
    close(ends[1]);
    if (launched->helper < 0)
        return -1;

    if (door_make(ends) < 0)
        return fail_errno(err, "make a socket pair");
    launched->door = ends[0];
    AUTO_CLOSE int door = ends[1];
    /* A fork of the owner keeps the lifeline open, so the init watches the owner itself too. */
    AUTO_CLOSE int owner = process_watch(getpid());
    if (owner < 0)
        return fail_errno(err, "open a descriptor for this process");
    setup.mounts = plan->mounts;
    setup.door = door;
    setup.owner = owner;
    return send_setup(launched->lifeline, &setup, err);
}

static int attempt(const Backend *backend, const Plan *plan, const Setup *setup, Launched *launched,
                   Error *err)
{
    *launched = (Launched){
        .backend = backend, .watch = -1, .lifeline = -1, .door = -1, .for_repairs = {-1, -1}};
    if (start(plan, *setup, launched, err) == 0 && await_ready(launched, err) == 0)
        return 0;
    if (launched->helper > 0 && same(err->code, "timeout"))
        kill(launched->helper, SIGKILL);
    backend_close(launched);
    return -1;
}

int backend_launch(const Plan *plan, const Setup *setup, Launched *launched, Error *err)
{
    Setup wanted = *setup;
    int result = attempt(&native_backend, plan, &wanted, launched, err);
    if (result < 0 && same(err->code, "idmap")) {
        wanted.traits.without_idmap = true;
        result = attempt(&native_backend, plan, &wanted, launched, err);
    }
    if (result < 0) {
        diagnose(err);
        return -1;
    }
    /* It is about to exit. A single command does not wait for that, and reaps it at the end. */
    if (!setup->traits.single && launched->helper != launched->init) {
        process_reap(launched->helper);
        launched->helper = 0;
    }
    return 0;
}

int backend_repair(const Plan *plan, const Launched *launched, Error *err)
{
    Setup setup = {.mounts = plan->mounts,
                   .door = launched->for_repairs[0],
                   .owner = launched->for_repairs[1],
                   .network_link = -1};
    pid_t pid = -1;
    AUTO_CLOSE int lifeline = stage_start("repair", &setup, &pid, err);
    if (lifeline < 0)
        return -1;
    AUTO_FRAME Frame frame = {0};
    int result = stage_receive(lifeline, &frame, err);
    if (result < 0 && same(err->code, "timeout"))
        kill(pid, SIGKILL);
    process_reap(pid);
    return result;
}

void backend_stop(const Launched *launched)
{
    if (launched->lifeline >= 0)
        shutdown(launched->lifeline, SHUT_RDWR);
    if (launched->watch >= 0)
        process_kill(launched->watch);
}

void backend_close(Launched *launched)
{
    backend_stop(launched);
    close_fd(&launched->door);
    close_fd(&launched->for_repairs[0]);
    close_fd(&launched->for_repairs[1]);
    if (launched->helper > 0 && launched->helper != launched->init)
        process_reap(launched->helper);
    if (launched->init > 0)
        process_reap(launched->init);
    launched->helper = launched->init = 0;
    close_fd(&launched->lifeline);
    close_fd(&launched->watch);
}
