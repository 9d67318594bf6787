#include "backend/linux/native_init.h"

#include <sys/socket.h>

#include "backend/helper/stages.h"
#include "backend/linux/landlock.h"
#include "backend/linux/lockdown.h"
#include "backend/linux/namespaces.h"
#include "backend/linux/view.h"
#include "init/network.h"
#include "init/oom.h"
#include "init/serve.h"
#include "os/linux/proc.h"
#include "wire/monitor.h"

static int take_plan(int builder, Setup *setup, Error *err)
{
    /* The Setup points into it for as long as the process lives. */
    static Frame frame;
    /* It was read before we were made, and await_view passes over the second copy. */
    if (setup->traits.without_idmap)
        return 0;
    if (frame_receive(builder, &frame, WIRE_MAX_SETUP, 0) < 0 || plan_read(&frame, setup) < 0)
        return fail_errno(err, "hear from the builder of the view");
    return 0;
}

static int open_ports(Setup *setup, Error *err)
{
    AUTO_CLOSE int link = take_fd(&setup->network_link);
    return link < 0 ? 0 : network_prepare(&setup->network, link, err);
}

/* All that needs no view. The capabilities that are left reach no further than the sandbox. */
static int lock_down(Setup *setup, Identity *identity, int builder, Error *err)
{
    if (view_send_proc(builder, err) < 0 || enter_small_namespaces(err) < 0 ||
        (!setup->traits.host_network && enter_network_namespace(identity->host_proc, err) < 0))
        return -1;
    if (take_plan(builder, setup, err) < 0 || open_ports(setup, err) < 0 ||
        identity_finish(identity, err) < 0)
        return -1;
    /* After the change of ids, which makes a process dumpable where fs.suid_dumpable says so. */
    if (lockdown_seal(err) < 0)
        return -1;
    if (drop_bounding_set() < 0)
        return fail_errno(err, "drop capabilities");
    return lockdown_calls(lockdown_pieces(setup, identity->was_root), NULL, err);
}

static int await_view(int builder, Frame *built, Standing *standing, Error *err)
{
    do {
        frame_clear(built);
        if (frame_receive(builder, built, WIRE_MAX_SETUP, 0) < 0)
            return fail_errno(err, "hear from the builder of the view");
    } while (built->head.type == MESSAGE_PLAN);
    bool is_whole = built->head.type == MESSAGE_READY &&
                    message_read(built, standing, sizeof *standing) == 0 &&
                    built->fd_count == (landlock_is_used(standing) ? BUILT_COUNT : BUILT_RULESET);
    return is_whole ? 0 : fail(err, "protocol", "the builder of the view sent only a part of it");
}

static int enter_view(Frame *built, Error *err)
{
    AUTO_CLOSE int ruleset = frame_take_fd(built, BUILT_RULESET);
    if (fchdir(built->fds[BUILT_ROOT]) < 0 || chroot(".") < 0)
        return fail_errno_as(err, "binds", "change to the new root");
    if (keep_watchdog_capability() < 0)
        return fail_errno(err, "drop capabilities");
    return ruleset < 0 ? 0 : landlock_enter(ruleset, err);
}

static int report_ready(const Standing *standing, const Frame *built, Error *err)
{
    Buf body = {.data = (char *)standing, .size = sizeof *standing};
    int fds[] = {[REPAIR_NAMESPACE] = built->fds[BUILT_NAMESPACE],
                 [REPAIR_ROOT] = built->fds[BUILT_ROOT],
                 [REPAIR_STOCK] = built->fds[BUILT_STOCK]};
    if (frame_send(LIFELINE_FD, MESSAGE_READY, &body, fds, COUNT(fds)) < 0)
        return fail_errno(err, "report to the host");
    return 0;
}

static int stand_up(Setup *setup, Identity *identity, int builder, Error *err)
{
    AUTO_CLOSE int host_proc = identity->host_proc;
    oom_prepare(host_proc);
    int locked = lock_down(setup, identity, builder, err);
    AUTO_FRAME Frame built = {0};
    Standing standing = {0};
    Error unheard;
    /* A builder that still waits for our first message must not wait for ever. */
    if (locked < 0)
        shutdown(builder, SHUT_WR);
    int heard = await_view(builder, &built, &standing, locked < 0 ? &unheard : err);
    close(builder);
    if (locked < 0 || heard < 0 || enter_view(&built, err) < 0)
        return -1;
    /* The init alone keeps a way to the host's /proc, to find the commands' processes by. */
    proc_use_hosts(standing.without_proc ? take_fd(&host_proc) : -1);
    return report_ready(&standing, &built, err);
}

int native_init(Setup *setup, Identity *identity, int builder, Error *err)
{
    Service service = {.setup = setup,
                       .is_alone = true,
                       .kernel_counts_processes = !identity->is_host_root,
                       .open_files = raise_open_files(),
                       .confine = drop_capabilities};
    return stand_up(setup, identity, builder, err) < 0 ? -1 : serve(&service);
}
