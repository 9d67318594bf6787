/* From what the init reported to a Result. */
#include "sandbox/running.h"

#include <sys/stat.h>
#include <sys/wait.h>

#include "base/text.h"
#include "net/net.h"
#include "sandbox/denied/denied.h"
#include "sandbox/event_log.h"
#include "sandbox/monitor.h"
#include "sandbox/strays.h"

static const struct {
    Status status;
    OptionId option; /* OPT_COUNT if it is no limit */
    size_t offset;
} causes[CAUSE_COUNT] = {
    [CAUSE_CANCEL] = {STATUS_CANCELLED, OPT_COUNT},
    [CAUSE_KILL] = {STATUS_CANCELLED, OPT_COUNT},
    [CAUSE_TIMEOUT] = {STATUS_TIMEOUT, OPT_TIMEOUT, offsetof(Limits, timeout_us)},
    [CAUSE_IDLE_TIMEOUT] = {STATUS_TIMEOUT, OPT_IDLE_TIMEOUT, offsetof(Limits, idle_timeout_us)},
    [CAUSE_CPU_TIME] = {STATUS_LIMIT, OPT_CPU_TIME, offsetof(Limits, cpu_time_us)},
    [CAUSE_MEMORY] = {STATUS_LIMIT, OPT_MEMORY, offsetof(Limits, memory)},
    [CAUSE_PROCESSES] = {STATUS_LIMIT, OPT_PROCESSES, offsetof(Limits, processes)},
    [CAUSE_FILE_SIZE] = {STATUS_LIMIT, OPT_FILE_SIZE, offsetof(Limits, file_size)},
    [CAUSE_FAIR_TIMEOUT] = {STATUS_TIMEOUT, OPT_TIMEOUT, offsetof(Limits, fair_timeout_us)},
};

static void record_end(const Process *process, Result *result)
{
    int wait_status = process->outcome.wait_status;
    int cause = process->outcome.cause;
    result->signal = WIFSIGNALED(wait_status) ? WTERMSIG(wait_status) : 0;
    result->own_exit_code = WIFEXITED(wait_status) ? WEXITSTATUS(wait_status) : 0;
    if (cause <= CAUSE_NONE || cause >= CAUSE_COUNT) {
        result->status = result->signal ? STATUS_SIGNALED : STATUS_EXITED;
        result->exit_code = result->signal ? -1 : result->own_exit_code;
        return;
    }
    result->status = causes[cause].status;
    if (causes[cause].option == OPT_COUNT)
        return;
    result->limit = options[causes[cause].option].name;
    memcpy(&result->limit_value, (const char *)&process->limits + causes[cause].offset,
           sizeof result->limit_value);
}

/* As in `hutch run 'make test'` or `hutch run CC=gcc make`, which a shell would understand. */
static void advise_shell(const char *program, Error *err)
{
    if (strpbrk(program, " =;|&") || same(program, "cd") || same(program, "source"))
        error_set_fix(err, "no shell reads the command; for one, run: sh -c 'LINE'");
}

static void explain_not_found(const Process *process, Error *err)
{
    const char *program = process->program;
    if (strchr(program, '/'))
        fail(err, "not_found", "%s: no such file inside, or its interpreter is missing", program);
    else
        fail(err, "not_found", "%s: command not found", program);
    advise_shell(program, err);
}

static void record_failed_start(const Process *process, Result *result)
{
    Error *err = &result->error;
    int step = process->outcome.failed_step;
    errno = process->outcome.failed_errno;
    if (step == START_EXECUTE && (errno == ENOENT || errno == ENOTDIR))
        explain_not_found(process, err);
    else if (step == START_EXECUTE)
        fail_errno_as(err, "cannot_execute", "execute %s", process->program);
    else if (step == START_FILES)
        fail_errno_as(err, "files", "write the command's files");
    else if (step == START_USER && errno == ENOENT)
        fail(err, "no_user", "the image has no user or group %.100s", process->link.profile.user);
    else if (step == START_USER)
        fail_errno_as(err, "no_user", "become the user %.100s", process->link.profile.user);
    else if (step == START_FOLDER)
        fail_errno_as(err, "cwd", "enter the folder %s", process->cwd);
    else
        fail_errno(err, step == START_LIMITS ? "set the command's limits" : "prepare the command");
    err->errnum = process->outcome.failed_errno;
    result->status = STATUS_NOT_STARTED;
    result->has_error = true;
}

static void record_output(Process *process, Result *result)
{
    for (size_t i = 0; i < COUNT(result->output); i++) {
        Outlet *outlet = &process->outlets[i];
        if (outlet->to < 0)
            capture_finish(&outlet->capture, &result->output[i]);
        else
            result->output[i].total = outlet->capture.total;
        errno = outlet->lost_errno;
        if (errno && !result->has_error) {
            fail_errno_as(&result->error, "output", "write the command's output");
            result->has_error = true;
        }
    }
}

static void record_new_paths(const Process *process, Result *result)
{
    struct stat info;
    vec_each (path, &process->absent) {
        bool exists = lstat(*path, &info) == 0;
        if (!exists && errno != EACCES)
            continue;
        AUTO_BUF Buf line = {0};
        buf_puts(&line, exists ? "the command created "
                               : "the command closed a folder, and may have created ");
        text_add_printable(&line, *path);
        buf_puts(&line, ", which programs outside may act on; look at it before you use them here");
        json_array_append_new(result->warnings, json_text(buf_text(&line)));
    }
}

void result_add_network(Result *result, int relay, uint64_t since_us)
{
    if (relay < 0 || !relay_denied_since(relay, since_us, result->denied) ||
        !same(json_get_text(result->sandbox, "network") ?: "", "none"))
        return;
    /* Rules were added after the workspace had started. */
    AUTO_JSON json_t *shared = result->sandbox;
    result->sandbox = json_copy(shared);
    json_object_set_new(result->sandbox, "network", json_string("allowlist"));
}

int process_begin_stretch(const Process *process, Error *err)
{
    return monitor_begin_call(process->link.monitor, false, err);
}

void process_report_since(const Process *process, uint64_t since_us, Result *result)
{
    result->sandbox = json_incref(process->link.profile.report);
    json_array_extend(result->warnings, process->link.profile.warnings);
    monitor_settle_call(process->link.monitor,
                        (Settlement){process->outcome.cpu_us, process->outcome.blocks_written,
                                     process->shows_warnings},
                        result);
    record_new_paths(process, result);
    result_add_network(result, process->link.relay, since_us);
}

static void record_clipboard(const Process *process, Result *result)
{
    bool has_dropped = false;
    for (size_t i = 0; i < COUNT(process->outlets); i++)
        has_dropped |= process->outlets[i].filter.has_dropped;
    if (has_dropped)
        json_array_append_new(
            result->warnings,
            json_string("an escape sequence that could use the terminal's "
                        "clipboard was left out; --allow-clipboard lets it pass"));
}

void outcome_record(Process *process)
{
    Result *result = process->result;
    if (process->outcome.failed_step != START_DONE)
        record_failed_start(process, result);
    else
        record_end(process, result);
    if (process->is_lost && process->asked == CAUSE_NONE) {
        fail(&result->error, "sandbox_ended", "the sandbox ended while the command ran");
        result->has_error = true;
    }
    result->wall_us = process->end_us - process->start_us;
    result->cpu_us = process->outcome.cpu_us;
    result->peak_memory = process->outcome.peak_memory;
    record_output(process, result);
    process_report_since(process, process->start_us, result);
    strays_report(process, result);
    size_t from_relay = json_array_size(result->denied);
    denied_report(process, result);
    record_clipboard(process, result);
    event_write_exit(process->log, result, process_pid(process), from_relay);
}
