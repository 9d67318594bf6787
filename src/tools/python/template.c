#include "tools/python/template.h"

#include <sys/socket.h>
#include <sys/time.h>

#include "base/clock.h"
#include "os/process.h"
#include "os/socket.h"
#include "policy/preload.h"
#include "tools/python/protocol.h"
#include "wire/frame.h"

enum {
    LONGEST_START_S = 300, /* a large library takes minutes to import from a slow disk */
    LONGEST_STEP_S = 10,   /* of a process that has been stopped, say */
    MOST_NOTE = 65536,
    LOG_TAIL = 700,
    ATTEMPTS = 3,
};

static const char source[] = {
#include "tools/python/displays.py.h"
#include "tools/python/fresh.py.h"
#include "tools/python/template.py.h"
};

int template_init(Template *template, Toolbox *toolbox)
{
    *template = (Template){.toolbox = toolbox, .control = -1, .spare = -1};
    return turn_open(&template->turn);
}

/* Forks that were adopted are no longer the template's, and run on. */
static void stop(Template *template)
{
    close_fd(&template->spare);
    close_fd(&template->control);
    hutch_process_free(TAKE(template->process));
}

void template_destroy(Template *template)
{
    stop(template);
    wakeup_close(&template->turn);
}

int python_socket(int *ours)
{
    int ends[2];
    if (socket_pair(SOCK_STREAM, ends) < 0)
        return -1;
    struct timeval patience = {.tv_sec = LONGEST_STEP_S};
    best_effort(setsockopt(ends[0], SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience));
    *ours = ends[0];
    return ends[1];
}

static void order_spare(Template *template)
{
    if (!template->process || template->spare >= 0)
        return;
    AUTO_CLOSE int theirs = python_socket(&template->spare);
    if (theirs >= 0 && frame_send(template->control, PYTHON_ORDER, NULL, &theirs, 1) < 0)
        close_fd(&template->spare);
}

/* Its forks inherit its hard limits, so they are the ones that a script gets. */
static Command *template_command(Toolbox *toolbox, Error *err)
{
    const Plan *plan = sandbox_plan(toolbox->sandbox);
    AUTO_ARENA Arena arena = {0};
    AUTO_VEC Strings argv = {0};
    const char *const words[] = {"python3", "-u", "-X", "utf8", "-", toolbox->scratch};
    for (size_t i = 0; i < COUNT(words); i++)
        vec_push(&argv, words[i]);
    preloads_add(&argv, &arena, plan->policy);
    if (!vec_push(&argv, NULL) || arena.failed) {
        fail_memory(err);
        return NULL;
    }
    Limits limits = tool_limits(plan);
    limits.timeout_us = limits.idle_timeout_us = limits.cpu_time_us = 0;
    limits.max_output = 16 * KIB;
    AUTO_COMMAND Command *command = tool_command(toolbox, argv.items, &limits, err);
    if (!command || command_prepare_streams(command, toolbox, &(ToolCall){0}, err) < 0)
        return NULL;
    command->background = command->unattended = true;
    buf_add(&command->input, source, sizeof source);
    return TAKE(command);
}

static int fail_start(const Result *result, Error *err)
{
    if (result->status == STATUS_NOT_STARTED) {
        fail(err, "no_python", "%s", result->error.message);
        return with_fix(err, "use shell; the user must put Python 3.9 or later on the PATH inside");
    }
    AUTO_BUF Buf cause = {0};
    result_describe_end(result, &cause);
    const Buf *log = &result->output[result->output[1].total > 0].kept;
    for (size_t at = log->size - MIN(log->size, LOG_TAIL); at < log->size; at++)
        buf_putc(&cause, (char)(log->data[at] == '\n' ? ' ' : log->data[at]));
    fail(err, "python_start", "Python ended while it started, with status %d: %s",
         result_shell_status(result), buf_text(&cause));
    return with_fix(err, "run python3 in shell to see why; a module of --preload may be the cause");
}

static int await_ready(Template *template, const ToolCall *call, Buf *note, Error *err)
{
    ToolCall quiet = *call;
    quiet.flags = 0;
    Watch watch = {.call = &quiet, .process = template->process};
    WatchEvent event =
        watch_next(&watch, template->control, deadline_in_ms(LONGEST_START_S * 1000));
    if (event == WATCH_CANCELLED)
        return fail(err, "cancelled", "the call was cancelled before its code ran");
    if (event == WATCH_DEADLINE)
        return fail(err, "python_start", "Python did not start within %d s", LONGEST_START_S);
    AUTO_FRAME Frame ready = {0};
    if (frame_receive(template->control, &ready, MOST_NOTE,
                      deadline_in_ms(LONGEST_STEP_S * 1000)) == 0) {
        buf_free(note);
        buf_puts(note, buf_text(&ready.body));
        return 0;
    }
    if (!hutch_process_wait(template->process, LONGEST_STEP_S * 1000))
        hutch_process_cancel(template->process);
    AUTO_RESULT Result *result = process_finish(TAKE(template->process));
    return fail_start(result, err);
}

static int start(Template *template, const ToolCall *call, Buf *note, Error *err)
{
    AUTO_COMMAND Command *command = template_command(template->toolbox, err);
    if (!command)
        return -1;
    command->extra_fd = python_socket(&template->control);
    if (command->extra_fd < 0)
        return fail_errno(err, "make a socket for Python");
    template->process = process_start(template->toolbox->sandbox, command, err);
    close_fd(&command->extra_fd);
    return template->process ? await_ready(template, call, note, err) : -1;
}

static int expect(int socket, uint32_t type, void *body, size_t size)
{
    AUTO_FRAME Frame frame = {0};
    if (frame_receive(socket, &frame, size, deadline_in_ms(LONGEST_STEP_S * 1000)) < 0)
        return -1;
    errno = EPROTO;
    if (frame.head.type != type || frame.body.size != size)
        return -1;
    memcpy(body, frame.body.data, size);
    return 0;
}

int python_expect_number(int socket, uint32_t type)
{
    uint64_t number = 0;
    bool has_come = expect(socket, type, &number, sizeof number) == 0;
    return has_come && number > 0 && number <= INT32_MAX ? (int)number : -1;
}

static int send_script(int channel, const Script *script, int flags)
{
    AUTO_BUF Buf request = {0};
    buf_putc(&request, (char)(flags | (script->is_notebook ? SCRIPT_KEEP_CHANNEL : 0)));
    buf_puts(&request, script->source);
    return frame_send(channel, PYTHON_SCRIPT, &request, NULL, 0);
}

static void begin_search(Toolbox *toolbox, Script *script)
{
    if (script->search)
        change_search_begin(TAKE(script->search), toolbox);
}

static Process *fail_to_fork(Error *err)
{
    fail(err, "python_start", "Python could not fork a process for this call");
    with_fix(err, "end some processes, if many are running, and try again");
    return NULL;
}

/* A new template is not checked, so that some attempt succeeds. */
static Process *run_on_spare(Template *template, Command *command, Script *script, bool is_new,
                             Error *err)
{
    order_spare(template);
    AUTO_CLOSE int spare = take_fd(&template->spare);
    int pid = python_expect_number(spare, PYTHON_SPARE);
    if (pid < 0 || send_script(spare, script, is_new ? 0 : SCRIPT_CHECK_FIRST) < 0)
        return fail_to_fork(err);
    begin_search(template->toolbox, script);
    command->extra_fd = spare;
    command->adopt_pid = pid;
    AUTO_PROCESS Process *process = process_start(template->toolbox->sandbox, command, err);
    char is_fresh = false;
    if (!process)
        return NULL;
    if (expect(spare, PYTHON_VERDICT, &is_fresh, 1) < 0 || !is_fresh)
        return fail_to_fork(err);
    script->channel = take_fd(&spare);
    return TAKE(process);
}

static Process *run_in_turn(Template *template, const ToolCall *call, Command *command,
                            Script *script, Error *err)
{
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        bool is_new = !template->process;
        if (is_new && start(template, call, script->note, err) < 0)
            break;
        Process *process = run_on_spare(template, command, script, is_new, err);
        if (process)
            return process;
        stop(template);
    }
    stop(template);
    return NULL;
}

/*
 * Where the init cannot adopt a fork, each script has an interpreter of its own. So has one with a
 * `cwd` or `env`, since PYTHONPATH, OMP_NUM_THREADS and their like count only at a start.
 */
static Process *run_cold(Toolbox *toolbox, const ToolCall *call, Script *script, Error *err)
{
    /* As an argument, the program would fill the log and the output of `ps`. */
    static const char loader[] = "exec(__import__('os').environ.pop('HUTCH_PROGRAM'))";
    AUTO_ARENA Arena arena = {0};
    const char *program = arena_printf(&arena, "HUTCH_PROGRAM=%.*s", (int)sizeof source, source);
    const char *const argv[] = {"python3",        "-u", "-X", "utf8", "-c", loader,
                                toolbox->scratch, NULL};
    AUTO_COMMAND Command *command = tool_command(toolbox, argv, script->limits, err);
    if (!command || command_prepare_streams(command, toolbox, call, err) < 0 ||
        command_take_settings(command, toolbox, call, err) < 0 ||
        command_assign(command, program, err) < 0)
        return NULL;
    AUTO_CLOSE int channel = -1;
    command->background = script->is_notebook;
    command->extra_fd = arena.failed ? -1 : python_socket(&channel);
    if (command->extra_fd < 0) {
        fail_errno(err, "make a socket for Python");
        return NULL;
    }
    begin_search(toolbox, script);
    Process *process = process_start(toolbox->sandbox, command, err);
    close_fd(&command->extra_fd);
    /* If Python has ended, its Result says why. */
    if (process)
        best_effort(send_script(channel, script, 0));
    if (process)
        script->channel = take_fd(&channel);
    return process;
}

void template_refill(Template *template)
{
    Error busy;
    if (turn_take(&template->turn, -1, now_us(), &busy) < 0)
        return;
    order_spare(template);
    turn_give(&template->turn);
}

Process *template_run(Template *template, const ToolCall *call, Script *script, Error *err)
{
    if (!orphans_can_be_adopted() || call_has_settings(call))
        return run_cold(template->toolbox, call, script, err);
    const char *const argv[] = {"python3", NULL};
    AUTO_COMMAND Command *command = tool_command(template->toolbox, argv, script->limits, err);
    if (!command || command_prepare_streams(command, template->toolbox, call, err) < 0 ||
        turn_take(&template->turn, call->cancel_fd, 0, err) < 0)
        return NULL;
    command->background = script->is_notebook;
    Process *process = run_in_turn(template, call, command, script, err);
    turn_give(&template->turn);
    return process;
}
