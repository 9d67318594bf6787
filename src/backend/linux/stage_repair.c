/* Entering a running sandbox, to put back the guards that a rename on the host has dropped. */
#include "backend/helper/stages.h"

#include <linux/nsfs.h>
#include <sched.h>
#include <sys/ioctl.h>

#include "backend/linux/guards.h"

int stage_repair(Setup *setup, Error *err)
{
    if (receive_plan(setup, err) < 0)
        return -1;
    AUTO_CLOSE int owner = ioctl(setup->mount_namespace, NS_GET_USERNS);
    /* For real root it is the namespace that we are in already. */
    if (owner < 0 || (setns(owner, CLONE_NEWUSER) < 0 && errno != EINVAL) ||
        setns(setup->mount_namespace, CLONE_NEWNS) < 0)
        return fail_errno(err, "enter the sandbox to restore its guards");
    const char *path = "";
    if (guards_repair(&setup->mounts, setup->stock, &path) < 0)
        return fail_errno_as(err, "mount", "protect %s again", path);
    return tell_host(MESSAGE_READY, NULL, 0, -1, err);
}
