#include "net/relay/confine.h"

#include <sys/resource.h>

#include "base/util.h"
#include "os/darwin/private.h"

enum {
    NOBODY = -2
};

/* Names are looked up by mDNSResponder, whose socket is the only Unix one that is allowed. */
static const char profile[] =
    "(version 1)\n"
    "(deny default)\n"
    "(deny process-info* nvram*)\n"
    "(allow process-info* (target self))\n"
    "(allow sysctl-read)\n"
    "(allow network-inbound (local tcp \"localhost:*\"))\n"
    "(allow network-outbound (remote ip \"*:*\"))\n"
    "(allow network-outbound (literal \"/private/var/run/mDNSResponder\"))\n"
    "(allow network-outbound (control-name \"com.apple.netsrc\"))\n"
    "(allow system-socket)\n"
    "(allow file-read-metadata)\n"
    "(allow file-read* file-map-executable\n"
    "  (subpath \"/usr/lib\" \"/System/Library\" \"/System/Volumes/Preboot/Cryptexes\"))\n"
    "(allow file-read*\n"
    "  (literal \"/\" \"/private/etc/hosts\" \"/private/etc/services\" "
    "\"/private/var/run/resolv.conf\"))\n"
    "(allow ipc-posix-shm-read* (ipc-posix-name \"apple.shm.notification_center\"))\n"
    "(allow mach-lookup\n"
    "  (global-name \"com.apple.dnssd.service\")\n"
    "  (global-name \"com.apple.SystemConfiguration.DNSConfiguration\")\n"
    "  (global-name \"com.apple.system.notification_center\")\n"
    "  (global-name \"com.apple.system.opendirectoryd.libinfo\"))\n";

int confine_hide_memory(void)
{
    return setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
}

int confine_relay(void)
{
    static const char *const no_parameters[] = {NULL};
    if (geteuid() == 0 &&
        (setgroups(0, NULL) < 0 || setgid((gid_t)NOBODY) < 0 || setuid((uid_t)NOBODY) < 0))
        return -1;
    char *message = NULL;
    if (confine_hide_memory() < 0)
        return -1;
    if (sandbox_init_with_parameters(profile, 0, no_parameters, &message) == 0)
        return 0;
    sandbox_free_error(message);
    errno = EPERM;
    return -1;
}
