#include "helper/walls/reaper.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/path.h"
#include "base/tree.h"
#include "helper/init/network.h"
#include "helper/init/oom.h"
#include "helper/init/serve.h"
#include "helper/stages.h"
#include "helper/walls/populate.h"
#include "os/process.h"
#include "os/socket.h"
#include "os/tree.h"

enum {
    SWEEP_US = 10 * 1000 * 1000
};

/* The reaper's end of `link` stands in for the owner, whom the reaper watches. */
static int become_init(Setup *setup, const Walls *walls, Enforcement *enforcement, int link,
                       Error *err)
{
    close(setup->owner);
    setup->owner = link;
    Service service = {.setup = setup, .open_files = raise_open_files()};
    if (setsid() < 0 || adopt_orphans() < 0)
        return fail_errno(err, "start the init");
    oom_prepare(-1);
    int listener = -1;
    if (walls->build(setup, enforcement, &listener, err) < 0)
        return -1;
    if (listener >= 0 && message_send(link, MESSAGE_READY, NULL, 0, listener) < 0)
        return fail_errno(err, "reach the reaper");
    close_fd(&listener);
    return tell_host(MESSAGE_READY, enforcement, sizeof *enforcement, -1, err) < 0
               ? -1
               : serve(&service);
}

static void stand_guard(const Setup *setup, const Walls *walls, int link)
{
    enum {
        AT_LIFELINE,
        AT_OWNER,
        AT_LINK,
        AT_LISTENER
    };
    struct pollfd watched[] = {
        {LIFELINE_FD, POLLIN}, {setup->owner, POLLIN}, {link, POLLIN}, {-1, POLLIN}};
    while (poll(watched, COUNT(watched), -1) >= 0 || errno == EINTR) {
        AUTO_FRAME Frame frame = {0};
        if (watched[AT_LIFELINE].revents || watched[AT_OWNER].revents ||
            (watched[AT_LINK].revents && frame_receive_some(link, &frame, 0) <= 0))
            return;
        if (watched[AT_LISTENER].revents & POLLIN)
            walls->answer(watched[AT_LISTENER].fd);
        else if (watched[AT_LISTENER].revents)
            return;
        if (frame.fd_count > 0)
            watched[AT_LISTENER].fd = frame_take_fd(&frame, 0);
    }
}

/* A child's id cannot be reused before we reap it, and its group lies in a session of ours. */
static void kill_if_child(pid_t pid, uint64_t mark UNUSED, void *context UNUSED)
{
    if (!counts_as_child(pid))
        return;
    pid_t group = getpgid(pid);
    if (group > 1 && group != getpgrp())
        kill(-group, SIGKILL);
    kill(pid, SIGKILL);
}

/* Each death makes that process's children ours, until there are none. */
static void end_descendants(pid_t init)
{
    tree_look();
    kill(init, SIGKILL);
    process_reap(init);
    end_children(kill_if_child, SWEEP_US);
}

static int prepare(Setup *setup, Enforcement *enforcement, Error *err)
{
    if (populate(&setup->mounts, setup->scratch, err) < 0)
        return -1;
    AUTO_CLOSE int link = take_fd(&setup->network_link);
    enforcement->proxy_port = link < 0 ? 0 : network_open_proxy(&setup->network, link, false, err);
    return enforcement->proxy_port < 0 ? -1 : 0;
}

static void remove_folder(const char *path)
{
    AUTO_ARENA Arena arena = {0};
    AUTO_CLOSE int parent = open(path_parent(&arena, path), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    tree_remove(parent, path_name(path));
}

static void remove_scratch(const Setup *setup)
{
    vec_each (mount, &setup->mounts)
        if (is_scratch_folder(mount, setup->scratch) && !path_within(mount->source, setup->scratch))
            remove_folder(mount->source);
    remove_folder(setup->scratch);
}

int reaper_run(Setup *setup, const Walls *walls, Enforcement *enforcement, Error *err)
{
    pid_t self = getpid();
    AUTO_CLOSE int watch = process_watch_token(self);
    setup->owner = process_watch_claim(setup->owner);
    int ends[2];
    if (watch < 0 || setup->owner < 0 || adopt_orphans() < 0 ||
        socket_pair(SOCK_STREAM, ends) < 0 || chdir("/") < 0)
        return fail_errno(err, "start the reaper");
    if (tell_host(MESSAGE_INIT, &self, sizeof self, watch, err) < 0)
        return -1;
    close_fd(&watch);
    if (mkdir(setup->scratch, 0700) < 0)
        return fail_errno_as(err, "mount", "make the private folder %s", setup->scratch);

    int result = prepare(setup, enforcement, err);
    pid_t init = result < 0 ? -1 : fork();
    close(ends[init == 0]);
    if (init == 0)
        return become_init(setup, walls, enforcement, ends[0], err);
    if (init > 0) {
        tree_note(init, UINT64_MAX);
        close_fd(&setup->door);
        stand_guard(setup, walls, ends[1]);
        end_descendants(init);
    } else if (result == 0) {
        result = fail_errno(err, "start the init");
    }
    remove_scratch(setup);
    return result;
}
