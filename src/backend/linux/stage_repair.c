/* Entering a running sandbox, to put back the guards that a rename on the host has dropped. */
#include "backend/helper/stages.h"

#include <linux/nsfs.h>
#include <sched.h>
#include <sys/ioctl.h>

#include "backend/linux/guards.h"

/* The host passes the mount namespace in place of the door, and the stock in place of the owner. */
int stage_repair(Setup *setup, Error *err)
{
    if (receive_plan(setup, err) < 0)
        return -1;
    int namespace = setup->door;
    AUTO_CLOSE int owner = ioctl(namespace, NS_GET_USERNS);
    /* For real root it is the namespace that we are in already. */
    if (owner < 0 || (setns(owner, CLONE_NEWUSER) < 0 && errno != EINVAL) ||
        setns(namespace, CLONE_NEWNS) < 0)
        return fail_errno(err, "enter the sandbox to restore its guards");
    const char *path = "";
    if (guards_repair(&setup->mounts, setup->owner, &path) < 0)
        return fail_errno_as(err, "mount", "protect %s again", path);
    return tell_host(MESSAGE_READY, NULL, 0, -1, err);
}
