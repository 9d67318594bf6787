/* A setuid bubblewrap must start without no_new_privs or a process limit, so those come here. */
#include "backend/helper/stages.h"

#include "backend/linux/guards.h"
#include "backend/linux/landlock.h"
#include "backend/linux/lockdown.h"
#include "init/network.h"
#include "init/oom.h"
#include "init/serve.h"
#include "os/process.h"

static const Setup *guarded;

static bool is_stale(void)
{
    return guards_are_stale(&guarded->mounts, -1);
}

int stage_bwrap(Setup *setup, Error *err)
{
    if (getpid() != 1)
        return fail(err, "bwrap", "bubblewrap did not start the init as PID 1");
    /* We are bubblewrap's child, so the host has no process of ours to reap. */
    pid_t none = 0;
    AUTO_CLOSE int watch = process_watch(1);
    if (watch < 0)
        return fail_errno(err, "open a descriptor for the init");
    if (tell_host(MESSAGE_INIT, &none, sizeof none, watch, err) < 0 || receive_plan(setup, err) < 0)
        return -1;
    close_fd(&watch);

    oom_prepare(-1);
    Standing standing = {.is_host_root = setup->traits.by_host_root};
    if (setup->network_link >= 0)
        standing.proxy_port = network_open_proxy(&setup->network, setup->network_link, true, err);
    close_fd(&setup->network_link);
    if (standing.proxy_port < 0 || lockdown_seal(err) < 0 ||
        landlock_behind_view(setup, -1, &standing, err) < 0 ||
        lockdown_calls(lockdown_pieces(setup, setup->traits.by_root), NULL, err) < 0 ||
        tell_host(MESSAGE_READY, &standing, sizeof standing, -1, err) < 0)
        return -1;
    guarded = setup;
    return serve(&(Service){.setup = setup,
                            .is_alone = true,
                            .kernel_counts_processes = !standing.is_host_root,
                            .open_files = raise_open_files(),
                            .is_stale = setup->traits.single ? NULL : is_stale,
                            .confine = drop_capabilities});
}
