#include "helper/walls/linux/namespaces.h"

#include <fcntl.h>
#include <net/if.h>
#include <netinet/in.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "base/io.h"
#include "helper/init/refused.h"
#include "wire/inside_ids.h"

#define LOWEST_PORT "sys/net/ipv4/ip_unprivileged_port_start"

static const char host_name[] = INSIDE_HOST_NAME;

int enter_namespaces(const Setup *setup, int proc, Error *err)
{
    static const struct {
        int flag;
        const char *code;
        const char *name;
    } table[] = {
        {CLONE_NEWIPC, "ipc_namespace", "an IPC"},
        {CLONE_NEWUTS, "uts_namespace", "a UTS"},
        {CLONE_NEWCGROUP, "cgroup_namespace", "a cgroup"},
        {CLONE_NEWNS, "binds", "a mount"},
    };
    for (size_t i = 0; i < COUNT(table); i++)
        if (unshare(table[i].flag) < 0)
            return fail_errno_as(err, table[i].code, "create %s namespace", table[i].name);
    if (sethostname(host_name, strlen(host_name)) < 0)
        return fail_errno_as(err, "uts_namespace", "set the host name");
    return setup->traits.host_network ? 0 : enter_network_namespace(proc, err);
}

int enter_network_namespace(int proc, Error *err)
{
    if (unshare(CLONE_NEWNET) < 0)
        return fail_errno_as(err, "network_namespace", "create a network namespace");
    /* Any socket will do for the ioctls. */
    int control = refused_begin();
    AUTO_CLOSE int spare = -1;
    if (control < 0)
        control = spare = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    struct ifreq loopback = {.ifr_name = "lo", .ifr_flags = IFF_UP | IFF_LOOPBACK | IFF_RUNNING};
    if (control < 0 || ioctl(control, SIOCSIFFLAGS, &loopback) < 0)
        return fail_errno_as(err, "network_namespace", "bring up the loopback device");
    /* glibc's AI_ADDRCONFIG finds no IPv4 address for localhost if 127.0.0.1 is the only one. */
    struct ifreq alias = {.ifr_name = "lo:1"};
    struct sockaddr_in second = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK + 1)}};
    memcpy(&alias.ifr_addr, &second, sizeof second);
    best_effort(ioctl(control, SIOCSIFADDR, &alias));
    /* This is the new namespace's own setting. A container may have /proc/sys read-only. */
    best_effort(proc < 0 ? write_text_at(AT_FDCWD, "/proc/" LOWEST_PORT, "0")
                         : write_text_at(proc, LOWEST_PORT, "0"));
    return 0;
}
