#include "tools/confined/confined.h"

#include <signal.h>

#include "os/process.h"
#include "os/spawn.h"
#include "os/wakeup.h"

static int start(Confined *confined, Error *err)
{
    int ends[2];
    if (socket_pair(SOCK_STREAM, ends) < 0)
        return fail_errno(err, "make a socket pair");
    AUTO_CLOSE int ours = ends[0];
    AUTO_CLOSE int theirs = ends[1];
    const char *const argv[] = {PROGRAM_TOOLS, NULL};
    const int fds[] = {-1, -1, -1, [CONFINED_FD] = theirs};
    pid_t pid = program_spawn(PROGRAM_TOOLS, argv, NULL, fds, COUNT(fds), err);
    if (pid < 0)
        return -1;
    *confined = (Confined){pid, {take_fd(&ours), .is_host = true}};
    return 0;
}

void confined_stop(Confined *confined)
{
    if (!confined->pid)
        return;
    /* It hangs up only by ending, and then an application may have reaped it and freed its id. */
    struct pollfd socket = {confined->channel.socket, POLLIN};
    if (poll(&socket, 1, 0) <= 0 || !(socket.revents & POLLHUP))
        kill(confined->pid, SIGKILL);
    close(confined->channel.socket);
    process_reap(confined->pid);
    *confined = (Confined){0};
}

json_t *confined_ask(Confined *confined, ChannelType type, json_t *request, const Served *served,
                     Error *err)
{
    /* Between two requests it has nothing to say, so it was killed or cannot be trusted. */
    if (confined->pid && is_readable(confined->channel.socket))
        confined_stop(confined);
    if (!confined->pid && start(confined, err) < 0) {
        json_decref(request);
        return NULL;
    }
    json_t *answer = channel_ask(&confined->channel, type, request, served, err);
    if (confined->channel.is_broken)
        confined_stop(confined);
    return answer;
}
