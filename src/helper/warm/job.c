/* The same walls as a native launch builds, except that most of the view is there already. */
#include "helper/warm/job.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "helper/stages.h"
#include "helper/walls/linux/filter.h"
#include "helper/walls/linux/lockdown.h"
#include "helper/walls/linux/namespaces.h"
#include "helper/walls/linux/stale.h"
#include "helper/warm/renew.h"
#include "os/place.h"
#include "os/process.h"

static int receive_traits(Setup *setup, Error *err)
{
    AUTO_FRAME Frame frame = {0};
    if (frame_receive(LIFELINE_FD, &frame, WIRE_MAX_REPLY, 0) < 0 ||
        message_read(&frame, &setup->traits, sizeof setup->traits) < 0)
        return fail_errno_as(err, "protocol", "read the set-up");
    setup->door = frame_take_fd(&frame, 0);
    return 0;
}

static int check_guards(const Setup *setup, Error *err)
{
    AUTO_CLOSE int root = place_open(AT_FDCWD, "/");
    return root < 0 || guards_are_stale(&setup->mounts, root, -1)
               ? fail(err, "stale", "a protected path has changed on the host")
               : 0;
}

/* The sandbox may have been built ahead. Later commands may find its private folders changed. */
static int check_before_first_command(const Setup *setup, Error *err)
{
    static bool has_passed;
    has_passed = has_passed || check_guards(setup, err) == 0;
    return has_passed ? 0 : -1;
}

static int build_walls(const JobTemplate *base, Enforcement *enforcement, Error *err)
{
    const Setup *setup = &base->setup;
    if (setsid() < 0)
        return fail_errno(err, "start a session");
    if (map_own_ids(base->inside, base->outside, err) < 0 || enter_namespaces(setup, -1, err) < 0 ||
        check_guards(setup, err) < 0)
        return -1;
    mode_t callers_umask = umask(0);
    int renewed = view_renew(setup, err);
    umask(callers_umask);
    Lockdown how = {.was_root = setup->traits.by_root, .more_pieces = PIECE(PIECE_STAYS_DUMPABLE)};
    return renewed < 0 ? -1 : lockdown(setup, how, enforcement, err);
}

/*
 * OpenSSL and others notice a fork by its process id. A job that had the id under which they were
 * loaded would repeat the random numbers of every other such job.
 */
__attribute__((noinline)) static int skip_pids(pid_t last, Error *err)
{
    for (volatile pid_t spent = 1; spent < last; spent++) {
        // NOLINTNEXTLINE(*vfork,*Vfork): the child only exits
        pid_t child = vfork();
        if (child == 0)
            _exit(0);
        if (child < 0 || process_reap(child) < 0)
            return fail_errno(err, "start a process inside");
    }
    return 0;
}

static int report_ready(const Enforcement *enforcement, Error *err)
{
    AUTO_CLOSE int watch = process_watch(getpid());
    return watch < 0 ? fail_errno(err, "report to the host")
                     : tell_host(MESSAGE_READY, enforcement, sizeof *enforcement, watch, err);
}

static int run_init(JobTemplate *base, Error *err)
{
    Service service = {.setup = &base->setup,
                       .is_alone = true,
                       .kernel_counts_processes = true,
                       .open_files = raise_open_files(),
                       .confine = drop_capabilities,
                       .check_walls = check_before_first_command,
                       .resident = base->resident};
    Enforcement enforcement = {0};
    if (receive_traits(&base->setup, err) < 0 || build_walls(base, &enforcement, err) < 0 ||
        skip_pids(base->last_used_id, err) < 0 || report_ready(&enforcement, err) < 0)
        return -1;
    return serve(&service) < 0 ? fail_errno(err, "watch the commands") : 0;
}

void job_become_init(JobTemplate *base, int lifeline)
{
    /* This takes the place of the control socket, so no job's init has a way to the launcher. */
    if (dup2(lifeline, LIFELINE_FD) < 0 || close_from(LIFELINE_FD + 1) < 0)
        _exit(125);
    Error err;
    if (run_init(base, &err) == 0)
        _exit(0);
    failure_send(LIFELINE_FD, &err);
    _exit(125);
}
