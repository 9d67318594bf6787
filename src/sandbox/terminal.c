#include "sandbox/terminal.h"

#include <sys/ttydefaults.h>

#include "os/stream.h"

enum {
    LARGEST_WINDOW = 10000
};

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

void terminal_plan_own(struct winsize window, Exec *exec)
{
    static const cc_t keys[][2] = {
        {VINTR, CINTR}, {VQUIT, CQUIT},       {VERASE, CERASE},   {VKILL, CKILL},
        {VEOF, CEOF},   {VSTART, CSTART},     {VSTOP, CSTOP},     {VSUSP, CSUSP},
        {VMIN, 1},      {VREPRINT, CREPRINT}, {VWERASE, CWERASE}, {VLNEXT, CLNEXT},
        {VTIME, 0},
    };
    memset(exec->traits.streams, STREAM_TERMINAL, sizeof exec->traits.streams);
    exec->traits.window = window;
    exec->traits.modes = (struct termios){
        .c_iflag = ICRNL | IXON | IUTF8,
        .c_oflag = OPOST | ONLCR,
        .c_cflag = CS8 | CREAD,
        .c_lflag = ISIG | ICANON | IEXTEN | ECHO | ECHOE | ECHOK | ECHOCTL | ECHOKE,
    };
    memset(exec->traits.modes.c_cc, _POSIX_VDISABLE, sizeof exec->traits.modes.c_cc);
    for (size_t i = 0; i < COUNT(keys); i++)
        exec->traits.modes.c_cc[keys[i][0]] = keys[i][1];
    cfsetspeed(&exec->traits.modes, B38400);
}

void terminal_enter(Terminal *terminal)
{
    struct winsize window;
    if (terminal->master < 0 || terminal->outer < 0)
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

int window_make(long columns, long rows, struct winsize *window, Error *err)
{
    if (MIN(columns, rows) < 1 || MAX(columns, rows) > LARGEST_WINDOW)
        return fail(err, "usage", "a terminal has from 1 to %d columns and rows", LARGEST_WINDOW);
    *window = (struct winsize){.ws_row = (unsigned short)rows, .ws_col = (unsigned short)columns};
    return 0;
}

int window_parse(const char *text, struct winsize *window, Error *err)
{
    if (same(text, "false")) {
        *window = (struct winsize){0};
        return 0;
    }
    char *end;
    long columns = strtol(same(text, "true") ? "80x24" : text, &end, 10);
    long rows = *end == 'x' ? strtol(end + 1, &end, 10) : 0;
    if (*end)
        return fail(err, "usage", "terminal must be true, false or a size such as 80x24");
    return window_make(columns, rows, window, err);
}
