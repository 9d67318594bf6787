#include "backend/probe.h"

#include <signal.h>
#include <stdio.h>

#include "backend/diagnose.h"
#include "backend/stage.h"
#include "os/process.h"
#include "wire/checks.h"

static const struct {
    const char *name;
    bool required;
} checks_table[CHECK_COUNT] = {
    [CHECK_USER_NAMESPACE] = {"user_namespace", true},
    [CHECK_PID_NAMESPACE] = {"pid_namespace", true},
    [CHECK_IPC_NAMESPACE] = {"ipc_namespace", true},
    [CHECK_NETWORK_NAMESPACE] = {"network_namespace", true},
    [CHECK_BINDS] = {"binds", true},
    [CHECK_PROCFS] = {"procfs", true},
    [CHECK_SECCOMP] = {"seccomp", true},
    [CHECK_OVERLAY] = {"overlay", false},
    [CHECK_LANDLOCK] = {"landlock", false},
    [CHECK_KEYRING] = {"keyring", false},
};

/* `problem` has no code if the check passed. */
static int read_answer(int lifeline, CheckId id, int *number, Error *problem, Error *err)
{
    AUTO_FRAME Frame frame = {0};
    if (stage_receive(lifeline, &frame, problem) == 0) {
        problem->code[0] = '\0';
        best_effort(message_read(&frame, number, sizeof *number));
        return 0;
    }
    if (same(problem->code, "killed"))
        error_set_code(problem, checks_table[id].name);
    *err = *problem;
    return frame.head.type == MESSAGE_FAILED ? 0 : -1;
}

static int read_check(int lifeline, CheckId id, json_t *checks, Error *err)
{
    Error problem;
    int number = 0;
    if (read_answer(lifeline, id, &number, &problem, err) < 0)
        return -1;
    char detail[32];
    snprintf(detail, sizeof detail, "ABI %d", number);
    json_t *check =
        check_json(checks_table[id].name, checks_table[id].required,
                   id == CHECK_LANDLOCK ? detail : NULL, problem.code[0] ? &problem : NULL);
    return json_array_append_new(checks, check) < 0 ? fail_memory(err) : 0;
}

/* Returns the lifeline, on which the answers come in order. */
static int start_probe(pid_t *pid, Error *err)
{
    AUTO_CLOSE int self = process_watch(getpid());
    if (self < 0)
        return fail_errno(err, "open a descriptor for this process");
    /* It has no door, but a Setup cannot be sent without one. */
    Setup setup = {.door = self, .owner = self, .network_link = -1};
    return stage_start("probe", &setup, pid, err);
}

int backend_probe(json_t *checks, Error *err)
{
    pid_t pid = -1;
    AUTO_CLOSE int lifeline = start_probe(&pid, err);
    if (lifeline < 0) {
        diagnose(err);
        return -1;
    }
    int result = 0;
    for (CheckId id = 0; id < CHECK_COUNT && result == 0; id++)
        result = read_check(lifeline, id, checks, err);
    if (result < 0 && same(err->code, "timeout"))
        kill(-pid, SIGKILL);
    process_reap(pid);
    return result;
}

int backend_probe_errno(const char *name)
{
    Error problem;
    Error ignored;
    pid_t pid = -1;
    AUTO_CLOSE int lifeline = start_probe(&pid, &ignored);
    if (lifeline < 0)
        return -1;
    int errnum = -1;
    int number = 0;
    for (CheckId id = 0; id < CHECK_COUNT; id++) {
        if (read_answer(lifeline, id, &number, &problem, &ignored) < 0)
            break;
        if (!same(name, checks_table[id].name))
            continue;
        errnum = !problem.code[0] ? 0 : same(problem.code, name) ? problem.errnum ?: -1 : -1;
        break;
    }
    /* It stops at the first answer that nobody takes. */
    close_fd(&lifeline);
    process_reap(pid);
    return errnum;
}
