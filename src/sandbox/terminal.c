#include "sandbox/terminal.h"

#include "os/stream.h"

static bool is_foreground(int terminal)
{
    pid_t foreground = tcgetpgrp(terminal);
    return foreground < 0 || foreground == getpgrp();
}

void terminal_plan(Terminal *terminal, const int fds[3], Exec *exec)
{
    bool is_terminal[3] = {0};
    for (int stream = 0; stream < 3; stream++) {
        if (fds[stream] < 0 || !isatty(fds[stream]))
            continue;
        if (terminal->outer < 0 && tcgetattr(fds[stream], &terminal->saved) == 0)
            terminal->outer = fds[stream];
        is_terminal[stream] =
            terminal->outer >= 0 && streams_are_same(terminal->outer, fds[stream]);
        if (is_terminal[stream])
            exec->traits.streams[stream] = STREAM_TERMINAL;
    }
    if (terminal->outer < 0)
        return;
    terminal->wants_raw = is_terminal[0] && is_terminal[1];
    exec->traits.modes = terminal->saved;
    best_effort(ioctl(terminal->outer, TIOCGWINSZ, &exec->traits.window));
    if (!terminal->wants_raw) {
        /* The caller's terminal goes on echoing and adding carriage returns. */
        exec->traits.modes.c_lflag &= ~(tcflag_t)(ECHO | ECHONL);
        exec->traits.modes.c_oflag &= ~(tcflag_t)OPOST;
    } else if (!is_foreground(terminal->outer)) {
        /* In the background, tcgetattr gave the raw modes of the shell's line editor. */
        exec->traits.modes.c_lflag |= ICANON | ECHO | ISIG;
        exec->traits.modes.c_iflag |= ICRNL;
    }
}

void terminal_enter(Terminal *terminal)
{
    struct winsize window;
    if (terminal->master < 0)
        return;
    if (ioctl(terminal->outer, TIOCGWINSZ, &window) == 0)
        ioctl(terminal->master, TIOCSWINSZ, &window);
    if (!terminal->wants_raw || !is_foreground(terminal->outer) ||
        (!terminal->is_raw && tcgetattr(terminal->outer, &terminal->saved) < 0))
        return;
    struct termios raw = terminal->saved;
    cfmakeraw(&raw);
    terminal->is_raw = tcsetattr(terminal->outer, TCSANOW, &raw) == 0;
}

void terminal_leave(Terminal *terminal)
{
    if (terminal->is_raw && is_foreground(terminal->outer))
        tcsetattr(terminal->outer, TCSANOW, &terminal->saved);
    terminal->is_raw = false;
}
