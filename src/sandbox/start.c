/* From a Command to a running Process. */
#include "sandbox/running.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/io.h"
#include "base/path.h"
#include "os/process.h"
#include "os/stream.h"
#include "policy/variable.h"

enum {
    MAX_ATTEMPTS = 8,
    ANSWER_TIMEOUT_US = 60 * 1000 * 1000,
};

static int connect_fd_input(Inlet *inlet, int fd, Exec *exec)
{
    struct stat info;
    if (fstat(fd, &info) < 0)
        return -1;
    if (S_ISDIR(info.st_mode) || stream_is_null(fd))
        return 0;
    exec->traits.streams[0] = STREAM_FD;
    int ends[2];
    if (stream_pipe(ends, 1) < 0)
        return -1;
    exec->fds[0] = ends[0];
    inlet->to = ends[1];
    inlet->from = fd;
    inlet->is_terminal = S_ISCHR(info.st_mode) && isatty(fd);
    inlet->is_peeking = S_ISFIFO(info.st_mode) && pipe_resize(inlet->to, 1) == 0;
    if (!inlet->is_peeking && !S_ISREG(info.st_mode))
        return 0;
    inlet->file = S_ISREG(info.st_mode) ? fd : -1;
    inlet->our_end = fcntl(ends[0], F_DUPFD_CLOEXEC, 0);
    return inlet->our_end;
}

static int connect_input(Process *process, const Command *command, Exec *exec)
{
    if (exec->traits.streams[0] == STREAM_TERMINAL)
        return 0;
    if (command->fds[0] >= 0)
        return connect_fd_input(&process->inlet, command->fds[0], exec);
    if (!command->input_open && command->input.size == 0)
        return 0;
    int ends[2];
    if (stream_pipe(ends, 1) < 0)
        return -1;
    exec->traits.streams[0] = STREAM_FD;
    exec->fds[0] = ends[0];
    *(command->input_open ? &process->input : &process->inlet.to) = ends[1];
    if (!command->input_open)
        buf_add(&process->inlet.waiting, command->input.data, command->input.size);
    errno = ENOMEM;
    return process->inlet.waiting.failed ? -1 : 0;
}

static int connect_output(Outlet *outlet, int fd, int stream, Exec *exec)
{
    if (exec->traits.streams[stream] == STREAM_TERMINAL)
        return 0;
    int ends[2];
    if (stream_pipe(ends, 0) < 0)
        return -1;
    exec->traits.streams[stream] = STREAM_FD;
    exec->fds[stream] = ends[1];
    *outlet = (Outlet){.from = ends[0], .to = fd};
    return 0;
}

/* One pipe for both keeps the order of what is written to them. */
static int merge_outputs(Exec *exec)
{
    exec->traits.streams[2] = exec->traits.streams[1];
    if (exec->traits.streams[1] != STREAM_FD)
        return 0;
    exec->fds[2] = fcntl(exec->fds[1], F_DUPFD_CLOEXEC, 0);
    return exec->fds[2];
}

static int connect_streams(Process *process, const Command *command, Exec *exec, Error *err)
{
    const int *fds = command->fds;
    bool merges = policy_has(command->options, OPT_MERGE_STDERR)
                      ? policy_flag(command->options, OPT_MERGE_STDERR)
                      : process->visit.profile.merge_stderr && !command->builtin;
    merges |= fds[1] >= 0 && fds[2] >= 0 && streams_are_same(fds[1], fds[2]);
    if (command->terminal)
        terminal_plan(&process->terminal, (int[]){fds[0], fds[1], merges ? -1 : fds[2]}, exec);
    if (connect_input(process, command, exec) < 0 ||
        connect_output(&process->outlets[0], fds[1], 1, exec) < 0 ||
        (merges ? merge_outputs(exec) : connect_output(&process->outlets[1], fds[2], 2, exec)) < 0)
        return fail_errno(err, "connect the command's streams");
    exec->traits.has_extra = command->extra_fd >= 0;
    if (exec->traits.has_extra && (exec->fds[3] = fcntl(command->extra_fd, F_DUPFD_CLOEXEC, 0)) < 0)
        return fail_errno(err, "pass a descriptor to the command");
    return 0;
}

/* The pty's output takes the place of whichever stream it stands in for first. */
static int connect_terminal(Process *process, const Command *command, const Exec *exec, int master)
{
    process->terminal.master = master;
    if (master < 0 || set_nonblocking(master) < 0)
        return -1;
    const uint8_t *streams = exec->traits.streams;
    int stream = streams[1] == STREAM_TERMINAL ? 1 : streams[2] == STREAM_TERMINAL ? 2 : 0;
    Outlet *outlet = &process->outlets[stream ? stream - 1 : 2];
    *outlet = (Outlet){.from = fcntl(master, F_DUPFD_CLOEXEC, 0), .to = command->fds[stream]};
    if (streams[0] == STREAM_TERMINAL) {
        Inlet *inlet = &process->inlet;
        inlet->from = command->fds[0];
        inlet->to = fcntl(master, F_DUPFD_CLOEXEC, 0);
        inlet->is_terminal = true;
        inlet->end_byte = exec->traits.modes.c_cc[VEOF];
        inlet->suspend_byte = exec->traits.modes.c_cc[VSUSP];
    }
    terminal_enter(&process->terminal);
    return outlet->from;
}

static void set_limits(Process *process, const Command *command)
{
    process->limits = process->visit.profile.limits;
    /* A file operation is as long as its file, which the caller knows better than the policy. */
    if (command->builtin)
        process->limits.timeout_us = process->limits.idle_timeout_us = 0;
    limits_apply(&process->limits, command->options);
    process->limits.stack = command->stack;
}

static int describe(Process *process, const Command *command, Exec *exec, Error *err)
{
    Profile *profile = &process->visit.profile;
    Arena *arena = &profile->arena;
    set_limits(process, command);
    process->program = arena_copy(arena, command->argv.count ? command->argv.items[0] : "");
    process->cwd = path_join(arena, profile->cwd, command->cwd ?: "");
    variable_put(&profile->env, arena_printf(arena, "PWD=%s", path_clean(arena, process->cwd)));
    environment_apply(&profile->env, arena, command->options);

    exec->traits.builtin = command->builtin;
    exec->traits.background = command->background;
    exec->traits.leaves_nothing = command->leaves_nothing;
    exec->parcel = command->parcel ? command->parcel->data : NULL;
    exec->parcel_size = command->parcel ? command->parcel->size : 0;
    exec->traits.adopt_pid = command->adopt_pid;
    /* An init that we have just started has inherited it. */
    exec->traits.umask = process->visit.is_single ? -1 : process_umask();
    exec->traits.limits = process->limits;
    exec->cwd = process->cwd;
    vec_each (word, &command->argv)
        vec_push(&exec->argv, *word);
    vec_each (entry, &profile->env)
        vec_push(&exec->env, *entry);

    struct stat info;
    vec_each (path, &profile->watched)
        if (lstat(*path, &info) < 0 && errno != EACCES)
            vec_push(&process->absent, *path);
    bool failed = arena->failed || profile->env.failed || exec->argv.failed || exec->env.failed;
    failed |= !checkouts_watch(&process->checkouts, profile->checkouts);
    return failed || process->absent.failed ? fail_memory(err) : 0;
}

typedef enum {
    ANSWER_FAILED = -1,
    ANSWER_STARTED,
    ANSWER_STALE,
    ANSWER_GONE,
} Answer;

/* A sandbox that has just ended has taken its cgroup along. */
static bool has_hung_up(int channel)
{
    return poll(&(struct pollfd){.fd = channel, .events = POLLIN}, 1, 0) > 0;
}

static Answer ask(Process *process, const Command *command, Error *err)
{
    CLEANUP(exec_free) Exec exec = {.fds = {-1, -1, -1, -1}};
    if (describe(process, command, &exec, err) < 0 ||
        connect_streams(process, command, &exec, err) < 0)
        return ANSWER_FAILED;
    if (cgroup_for_command(&process->cgroup, process->visit.profile.cgroup, &exec, err) < 0)
        return has_hung_up(process->visit.channel) ? ANSWER_GONE : ANSWER_FAILED;
    AUTO_FRAME Frame frame = {0};
    int channel = process->visit.channel;
    process->start_us = process->output_us = now_us();
    if (exec_send(channel, &exec) < 0 ||
        frame_receive(channel, &frame, WIRE_MAX_REPLY, now_us() + ANSWER_TIMEOUT_US) < 0)
        return errno == EPIPE || errno == ECONNRESET ? ANSWER_GONE
                                                     : fail_errno(err, "start the command");
    if (frame.head.type == MESSAGE_STALE)
        return ANSWER_STALE;
    if (frame.head.type != MESSAGE_STARTED ||
        message_read(&frame, &process->started, sizeof process->started) < 0)
        return failure_read(&frame, err);
    if (process->terminal.outer >= 0 &&
        connect_terminal(process, command, &exec, frame_take_fd(&frame, 0)) < 0)
        return fail_errno(err, "connect the command's terminal");
    for (size_t i = 0; i < COUNT(process->outlets); i++)
        process->outlets[i].capture.limit = process->limits.max_output;
    return ANSWER_STARTED;
}

Process *process_start(Sandbox *sandbox, const Command *command, Error *err)
{
    if (command->argv.count == 0 && command->adopt_pid <= 0) {
        fail(err, "usage", "there is no command to run");
        return NULL;
    }
    Visit gone = {0};
    Answer answer = ANSWER_STARTED;
    for (int attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
        AUTO_PROCESS Process *process = process_new();
        if (!process) {
            fail_memory(err);
            return NULL;
        }
        if (visit_begin(sandbox, answer == ANSWER_GONE ? &gone : NULL, &process->visit, err) < 0)
            return NULL;
        gone.generation = process->visit.generation;
        answer = ask(process, command, err);
        if (answer == ANSWER_STARTED)
            return TAKE(process);
        if (answer == ANSWER_FAILED || (answer == ANSWER_STALE && sandbox_repair(sandbox, err) < 0))
            return NULL;
    }
    if (answer == ANSWER_STALE)
        fail(err, "mount",
             "a protected path is replaced on the host faster than it can be guarded");
    else
        fail(err, "sandbox_ended", "the sandbox keeps ending before a command can start");
    return NULL;
}

Result *sandbox_exec(Sandbox *sandbox, const Command *command)
{
    Error err;
    Process *process = process_start(sandbox, command, &err);
    return process ? process_finish(process) : result_refused(&err);
}
