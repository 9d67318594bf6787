/* From a Command to a running Process. */
#include "sandbox/event_log.h"
#include "sandbox/monitor.h"
#include "sandbox/running.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/path.h"
#include "os/process.h"
#include "os/wakeup.h"
#include "policy/variable.h"

enum {
    MAX_ATTEMPTS = 8,
    /* Well within what a socket takes without a reader. */
    MAX_EARLY_BYTES = 32 * KIB,
    ANSWER_TIMEOUT_US = 60 * 1000 * 1000,
};

static void set_limits(Process *process, const Command *command)
{
    process->limits = command->limits ? *command->limits : process->link.profile.limits;
    /* A file operation is as long as its file, which the caller knows better than the policy. */
    if (command->builtin)
        process->limits.timeout_us = process->limits.idle_timeout_us = 0;
    limits_apply(&process->limits, command->options);
    process->limits.stack = command->stack;
    process->limits.fair_timeout_us = command->fair_timeout_us;
}

static int describe(Process *process, const Command *command, Exec *exec, Error *err)
{
    Profile *profile = &process->link.profile;
    Arena *arena = &profile->arena;
    set_limits(process, command);
    process->program = arena_copy(arena, command->argv.count ? command->argv.items[0] : "");
    process->cwd = path_join(arena, profile->cwd, command->cwd ?: "");
    variable_put(&profile->env, arena_printf(arena, "PWD=%s", path_clean(arena, process->cwd)));
    if (command->window.ws_row)
        variable_put(&profile->env, "TERM=xterm-256color");
    environment_apply(&profile->env, arena, command->options);

    process->shows_warnings =
        command->builtin ? same(process->program, "file.write") : !command->is_internal;
    exec->traits.builtin = command->builtin;
    exec->traits.background = command->background;
    exec->traits.leaves_nothing = command->leaves_nothing;
    exec->bundle = command->bundle ? command->bundle->data : NULL;
    exec->bundle_size = command->bundle ? command->bundle->size : 0;
    exec->traits.adopt_pid = command->adopt_pid;
    /* An init that we have just started has inherited it, and so has a process to adopt. */
    exec->traits.umask = process->link.is_single || command->adopt_pid > 0 ? -1
                         : command->umask                                  ? (int)*command->umask
                                                                           : process_umask();
    exec->traits.limits = process->limits;
    exec->cwd = process->cwd;
    const char *user = policy_text(command->options, OPT_USER);
    if (user && !profile->user) {
        fail(err, "policy", "--user needs an image: without one, commands run as you");
        return with_fix(err, "leave it out, or make a workspace with --image");
    }
    exec->user = profile->user = user ? arena_copy(arena, user) : profile->user;
    vec_each (word, &command->argv)
        vec_push(&exec->argv, *word);
    vec_each (entry, &profile->env)
        vec_push(&exec->env, *entry);

    struct stat info;
    vec_each (path, &profile->watched)
        if (lstat(*path, &info) < 0 && errno != EACCES)
            vec_push(&process->absent, *path);
    bool failed = arena->failed || profile->env.failed || exec->argv.failed || exec->env.failed;
    return failed || process->absent.failed ? fail_memory(err) : 0;
}

typedef enum {
    ANSWER_FAILED = -1,
    ANSWER_PENDING,
    ANSWER_STARTED,
    ANSWER_GONE,
} Answer;

static Answer lose_channel(Error *err)
{
    return errno == EPIPE || errno == ECONNRESET ? ANSWER_GONE
                                                 : fail_errno(err, "start the command");
}

static Answer prepare(Process *process, const Command *command, Exec *exec, Error *err)
{
    if (describe(process, command, exec, err) < 0 ||
        connect_streams(process, command, exec, err) < 0)
        return ANSWER_FAILED;
    /* A sandbox that has just ended has taken its cgroup along. */
    if (cgroup_for_command(&process->cgroup, process->link.profile.cgroup, exec, err) < 0)
        return is_readable(process->link.channel) ? ANSWER_GONE : ANSWER_FAILED;
    if (monitor_begin_call(process->link.monitor, command->unattended, err) < 0)
        return same(err->code, "sandbox_ended") ? ANSWER_GONE : ANSWER_FAILED;
    process->start_us = process->output_us = now_us();
    return ANSWER_PENDING;
}

/* Whoever sets "max_output" asks for the head and tail of what is longer. */
static bool is_cut_an_error(const Process *process, const Command *command)
{
    bool is_asked_for =
        process->link.profile.sets_max_output || policy_has(command->options, OPT_MAX_OUTPUT);
    return command->needs_whole_output && (!is_asked_for || command->takes_no_excerpt);
}

static Answer hear(Process *process, const Command *command, const Exec *exec, Error *err)
{
    AUTO_FRAME Frame frame = {0};
    uint64_t deadline_us = now_us() + ANSWER_TIMEOUT_US;
    if (frame_receive(process->link.channel, &frame, WIRE_MAX_REPLY, deadline_us) < 0)
        return lose_channel(err);
    if (frame.head.type != MESSAGE_STARTED ||
        message_read(&frame, &process->started, sizeof process->started) < 0)
        return failure_read(&frame, err);
    if ((process->terminal.outer >= 0 || command->window.ws_row) &&
        connect_terminal(process, command, exec, frame_take_fd(&frame, 0)) < 0)
        return fail_errno(err, "connect the command's terminal");
    for (size_t i = 0; i < COUNT(process->outlets); i++) {
        process->outlets[i].capture.limit = process->limits.max_output;
        process->outlets[i].capture.must_be_whole = is_cut_an_error(process, command);
    }
    return ANSWER_STARTED;
}

static Answer ask(Process *process, const Command *command, Error *err)
{
    CLEANUP(exec_free) Exec exec = {.fds = {-1, -1, -1, -1}};
    Answer answer = prepare(process, command, &exec, err);
    if (answer != ANSWER_PENDING)
        return answer;
    return exec_send(process->link.channel, &exec) < 0 ? lose_channel(err)
                                                       : hear(process, command, &exec, err);
}

void process_log_to(Process *process, const char *log, const Command *command)
{
    process->log = arena_copy(&process->link.profile.arena, log);
    event_write_command(log, command, process_pid(process), process->start_us);
}

Process *process_start(Sandbox *sandbox, const Command *command, Error *err)
{
    if (command->argv.count == 0 && command->adopt_pid <= 0) {
        fail(err, "usage", "there is no command to run");
        return NULL;
    }
    InitLink gone = {0};
    Answer answer = ANSWER_STARTED;
    for (int attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
        AUTO_PROCESS Process *process = check_memory(process_new(), err);
        if (!process ||
            init_link_open(sandbox, answer == ANSWER_GONE ? &gone : NULL, &process->link, err) < 0)
            return NULL;
        gone.generation = process->link.generation;
        answer = ask(process, command, err);
        if (answer == ANSWER_FAILED)
            return NULL;
        if (answer != ANSWER_STARTED)
            continue;
        if (process->link.profile.log && !command->builtin && !command->is_internal)
            process_log_to(process, process->link.profile.log, command);
        return TAKE(process);
    }
    fail(err, "sandbox_ended", "the sandbox keeps ending before a command can start");
    return NULL;
}

/* A command that waits at the door while the walls are built. */
typedef struct {
    const Command *command;
    Process *process; /* NULL unless it was sent */
    Exec exec;        /* only its traits outlast the sending */
} Early;

static void early_free(Early *early)
{
    hutch_process_free(early->process);
}

static size_t size_of(const Strings *texts)
{
    size_t size = 0;
    vec_each (text, texts)
        size += strlen(*text) + 1;
    return size;
}

/*
 * A spawned hutch-init counts against --processes until we have heard READY and reaped it. That
 * matters only for a limit that a command could reach in those moments.
 */
static bool can_go_early(const Exec *exec)
{
    uint64_t processes = exec->traits.limits.processes;
    return exec->argv.count > 0 && (!processes || processes >= DEFAULT_PROCESSES) &&
           size_of(&exec->argv) + size_of(&exec->env) + exec->bundle_size <= MAX_EARLY_BYTES;
}

/* The launch ends by passing us descriptors. Without room, we would refuse what has run. */
static bool can_hear_ready(int any_fd)
{
    int room[1 + REPAIR_FDS];
    size_t count = 0;
    while (count < COUNT(room) && (room[count] = fcntl(any_fd, F_DUPFD_CLOEXEC, 0)) >= 0)
        count++;
    for (size_t i = 0; i < count; i++)
        close(room[i]);
    return count == COUNT(room);
}

/* Whatever goes wrong here is met again, and reported, by the ordinary start. */
static void send_early(Sandbox *sandbox, void *context)
{
    Early *early = context;
    Error later;
    AUTO_PROCESS Process *process = process_new();
    if (process && init_link_open(sandbox, NULL, &process->link, &later) == 0 &&
        prepare(process, early->command, &early->exec, &later) == ANSWER_PENDING &&
        can_go_early(&early->exec) && can_hear_ready(process->link.channel) &&
        exec_send(process->link.channel, &early->exec) == 0)
        early->process = TAKE(process);
    exec_free(&early->exec);
}

Process *process_start_first(const SandboxConfig *config, const Command *command, Sandbox **opened,
                             Error *err)
{
    CLEANUP(early_free) Early early = {.command = command, .exec.fds = {-1, -1, -1, -1}};
    Sandbox *sandbox = *opened = sandbox_open_with(config, &(Meanwhile){send_early, &early}, err);
    if (!sandbox)
        return NULL;
    Process *process = early.process;
    if (!process || !init_link_catch_up(sandbox, &process->link)) {
        hutch_process_free(TAKE(early.process));
        return process_start(sandbox, command, err);
    }
    Answer answer = hear(process, command, &early.exec, err);
    if (answer == ANSWER_GONE)
        fail(err, "sandbox_ended", "the sandbox has ended");
    if (answer != ANSWER_STARTED)
        return NULL;
    /* The launch is no part of the command's time. */
    process->start_us = MIN(MAX(process->start_us, process->started.at_us), now_us());
    process->output_us = process->start_us;
    return TAKE(early.process);
}

Result *sandbox_exec(Sandbox *sandbox, const Command *command)
{
    Error err;
    Process *process = process_start(sandbox, command, &err);
    return process ? process_finish(process) : result_refused(&err);
}
