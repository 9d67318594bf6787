#include "runner/warm/linux/interpreter.h"

#include <poll.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/pack.h"
#include "os/file.h"
#include "os/socket.h"
#include "policy/preload.h"
#include "runner/warm/warm.h"
#include "wire/warm.h"

enum {
    LONGEST_START_S = 300, /* a large library takes minutes to import from a slow disk */
    LONGEST_STEP_S = 10,
    LOG_TAIL = 300,
};

static const char source[] = {
#include "tools/python/fresh.py.h"
/* The program's second half. */
#include "runner/warm/launcher.py.h"
};

/* Carried along, so that it needs no place in an installation and always fits this build. */
static const char library[] = {
#include "runner/warm/library.h"
};

static int send_library(int control)
{
    AUTO_CLOSE int fd = file_make_unnamed(library, sizeof library);
    if (fd < 0 || file_seal(fd) < 0)
        return -1;
    return message_send(control, MESSAGE_SETUP, NULL, 0, fd);
}

static int send_template(int control, const Plan *plan)
{
    WarmIds ids = {geteuid(), getegid()};
    AUTO_BUF Buf body = {0};
    pack_bytes(&body, &ids, sizeof ids);
    pack_text(&body, WARM_PROGRAM);
    pack_texts(&body, &plan->env);
    Setup setup = SETUP_EMPTY;
    setup.mounts = plan->mounts;
    return frame_send(control, MESSAGE_SETUP, &body, NULL, 0) < 0 ? -1 : plan_send(control, &setup);
}

static Process *start_python(Sandbox *sandbox, int control, Error *err)
{
    /* Limits are each job's, and forks would inherit the sandbox's. */
    static const Limits only_a_log = {.max_output = 16 * KIB};
    AUTO_COMMAND Command *command = command_new((const char *[]){WARM_PROGRAM, "-", NULL});
    if (command) {
        command->limits = &only_a_log;
        command->cwd = "/"; /* a job's folder is made by the job */
        preloads_add(&command->argv, &command->arena, sandbox_plan(sandbox)->policy);
        buf_add(&command->input, source, sizeof source);
        /* Python notes at its start whether it can seek in its input, and a job's is a file. */
        command->input_is_file = true;
        command->extra_fd = control;
    }
    if (command && !command->argv.failed && !command->arena.failed && !command->input.failed)
        return process_start(sandbox, command, err);
    fail_memory(err);
    return NULL;
}

/* Takes its output meanwhile. False if it has ended or the time is up. */
static bool await_control(Process *process, int control, uint64_t deadline_us)
{
    struct pollfd watched[] = {{.fd = control, .events = POLLIN},
                               {.fd = hutch_process_fd(process, NULL), .events = POLLIN}};
    while (watched[1].fd >= 0 && !hutch_process_wait(process, 0) && now_us() < deadline_us)
        if (poll(watched, COUNT(watched), ms_until(deadline_us)) > 0 && watched[0].revents)
            return true;
    return false;
}

static int explain_end(Process *process, Error *err)
{
    const Result *result = hutch_process_wait(process, LONGEST_STEP_S * 1000);
    if (!result)
        return fail(err, "python_start", "Python did not start within %d s", LONGEST_START_S);
    if (result->status == STATUS_NOT_STARTED)
        return fail(err, "no_python", "%s", result->error.message);
    const Buf *log = &result->output[result->output[1].total > 0].kept;
    const char *text = buf_text(log);
    size_t end = log->size;
    while (end > 0 && text[end - 1] == '\n')
        end--;
    size_t start = end;
    while (start > 0 && text[start - 1] != '\n' && end - start < LOG_TAIL)
        start--;
    return fail(err, "python_start", "the launcher ended with status %d: %.*s",
                result_shell_status(result), (int)(end - start), text + start);
}

/* Python says READY twice: when it is there to read the Plan, and when it waits for orders. */
static int await_ready(Process *process, int control, Buf *note, uint64_t deadline_us)
{
    AUTO_FRAME Frame frame = {0};
    if (!await_control(process, control, deadline_us) ||
        frame_receive(control, &frame, WIRE_MAX_REPLY, deadline_us) < 0)
        return -1;
    buf_puts(note, buf_text(&frame.body));
    return 0;
}

int interpreter_start(Sandbox *sandbox, Process **process, Buf *note, Error *err)
{
    int ends[2];
    if (socket_pair(SOCK_STREAM, ends) < 0)
        return fail_errno(err, "make a socket pair");
    AUTO_CLOSE int control = ends[0];
    *process = start_python(sandbox, ends[1], err);
    close(ends[1]);
    if (!*process)
        return -1;
    uint64_t deadline_us = deadline_in_ms(LONGEST_START_S * 1000);
    if (await_ready(*process, control, note, deadline_us) < 0)
        return explain_end(*process, err);
    if ((send_library(control) < 0 || send_template(control, sandbox_plan(sandbox)) < 0) &&
        errno != EPIPE && errno != ECONNRESET)
        return fail_errno(err, "send the plan to the launcher");
    if (await_ready(*process, control, note, deadline_us) < 0)
        return explain_end(*process, err);
    return take_fd(&control);
}
