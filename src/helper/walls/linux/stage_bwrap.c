/* A setuid bubblewrap must start without no_new_privs or a process limit, so those come here. */
#include "helper/stages.h"

#include <fcntl.h>

#include "helper/init/network.h"
#include "helper/init/oom.h"
#include "helper/init/serve.h"
#include "helper/walls/linux/lockdown.h"
#include "os/process.h"
#include "wire/monitor.h"

/* The monitor enters the view by these, to put back a guard that the host has dropped. */
static int report_ready(const Enforcement *enforcement, int namespace, Error *err)
{
    AUTO_CLOSE int root = open("/", O_PATH | O_CLOEXEC);
    Buf body = {.data = (char *)enforcement, .size = sizeof *enforcement};
    int fds[] = {[REPAIR_NAMESPACE] = namespace, [REPAIR_ROOT] = root};
    if (frame_send(LIFELINE_FD, MESSAGE_READY, &body, fds, COUNT(fds)) < 0)
        return fail_errno(err, "report to the host");
    return 0;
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
    AUTO_CLOSE int namespace = open("/proc/self/ns/mnt", O_RDONLY | O_CLOEXEC);
    if (namespace < 0)
        return fail_errno(err, "open the mount namespace");
    Enforcement enforcement = {.is_host_root = setup->traits.by_host_root};
    if (setup->network_link >= 0)
        enforcement.proxy_port =
            network_open_proxy(&setup->network, setup->network_link, true, err);
    close_fd(&setup->network_link);
    Lockdown how = {.was_root = setup->traits.by_root, .lacks_capabilities = true};
    if (enforcement.proxy_port < 0 || lockdown(setup, how, &enforcement, err) < 0 ||
        report_ready(&enforcement, namespace, err) < 0)
        return -1;
    close_fd(&namespace);
    return serve(&(Service){.setup = setup,
                            .is_alone = true,
                            .kernel_counts_processes = !enforcement.is_host_root,
                            .open_files = raise_open_files(),
                            .confine = drop_capabilities});
}
