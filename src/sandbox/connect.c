/* Joining the caller's streams to those of a command that is about to start. */
#include "sandbox/running.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/ttydefaults.h>

#include "base/io.h"
#include "os/file.h"
#include "os/stream.h"
#include "sandbox/strays.h"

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
    exec->traits.streams[0] = STREAM_FD;
    if (command->input_is_file)
        return exec->fds[0] = file_make_unnamed(command->input.data, command->input.size);
    int ends[2];
    if (stream_pipe(ends, 1) < 0)
        return -1;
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

/* What goes to a file or a pipe may be any bytes, and so is left as it is. */
static void guard_clipboard(Process *process, const Command *command)
{
    if (policy_has(command->options, OPT_ALLOW_CLIPBOARD)
            ? policy_flag(command->options, OPT_ALLOW_CLIPBOARD)
            : process->link.profile.allow_clipboard)
        return;
    process->inlet.is_filtered = process->inlet.is_terminal;
    for (size_t i = 0; i < COUNT(process->outlets); i++)
        process->outlets[i].is_filtered =
            process->outlets[i].to >= 0 && isatty(process->outlets[i].to);
}

int connect_streams(Process *process, const Command *command, Exec *exec, Error *err)
{
    const int *fds = command->fds;
    bool merges = policy_has(command->options, OPT_MERGE_STDERR)
                      ? policy_flag(command->options, OPT_MERGE_STDERR)
                      : process->link.profile.merge_stderr && !command->builtin;
    merges |= fds[1] >= 0 && fds[2] >= 0 && streams_are_same(fds[1], fds[2]);
    if (command->window.ws_row)
        terminal_plan_own(command->window, exec);
    else if (command->terminal)
        terminal_plan(&process->terminal, (int[]){fds[0], fds[1], merges ? -1 : fds[2]}, exec);
    if (connect_input(process, command, exec) < 0 ||
        connect_output(&process->outlets[0], fds[1], 1, exec) < 0 ||
        (merges ? merge_outputs(exec) : connect_output(&process->outlets[1], fds[2], 2, exec)) < 0)
        return fail_errno(err, "connect the command's streams");
    guard_clipboard(process, command);
    strays_note_words(process, command);
    exec->traits.has_extra = command->extra_fd >= 0;
    if (exec->traits.has_extra && (exec->fds[3] = fcntl(command->extra_fd, F_DUPFD_CLOEXEC, 0)) < 0)
        return fail_errno(err, "pass a descriptor to the command");
    return 0;
}

/* A terminal's input cannot be closed, so its end is typed: twice after part of a line. */
static int connect_typed_input(Process *process, const Command *command)
{
    int master = fcntl(process->terminal.master, F_DUPFD_CLOEXEC, 0);
    if (command->input_open)
        return process->input = master;
    Inlet *inlet = &process->inlet;
    const Buf *input = &command->input;
    inlet->to = master;
    inlet->end_byte = CEOF;
    inlet->repeats_end = true;
    if (command->fds[0] >= 0) {
        inlet->from = command->fds[0];
        return master;
    }
    buf_add(&inlet->waiting, buf_text(input), input->size);
    if (input->size > 0 && input->data[input->size - 1] != '\n')
        buf_putc(&inlet->waiting, CEOF);
    buf_putc(&inlet->waiting, CEOF);
    errno = inlet->waiting.failed ? ENOMEM : errno;
    return inlet->waiting.failed ? -1 : master;
}

/* The pty's output takes the place of whichever stream it stands in for first. */
int connect_terminal(Process *process, const Command *command, const Exec *exec, int master)
{
    process->terminal.master = master;
    if (master < 0 || set_nonblocking(master) < 0)
        return -1;
    const uint8_t *streams = exec->traits.streams;
    int stream = streams[1] == STREAM_TERMINAL ? 1 : streams[2] == STREAM_TERMINAL ? 2 : 0;
    Outlet *outlet = &process->outlets[stream ? stream - 1 : 2];
    *outlet = (Outlet){.from = fcntl(master, F_DUPFD_CLOEXEC, 0), .to = command->fds[stream]};
    if (command->window.ws_row) {
        if (connect_typed_input(process, command) < 0)
            return -1;
    } else if (streams[0] == STREAM_TERMINAL) {
        Inlet *inlet = &process->inlet;
        inlet->from = command->fds[0];
        inlet->to = fcntl(master, F_DUPFD_CLOEXEC, 0);
        inlet->is_terminal = true;
        inlet->end_byte = exec->traits.modes.c_cc[VEOF];
        inlet->suspend_byte = exec->traits.modes.c_cc[VSUSP];
    }
    guard_clipboard(process, command);
    terminal_enter(&process->terminal);
    return outlet->from;
}
