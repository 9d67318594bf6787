/* Without a network of its own, a sandbox has the proxy alone, and no name server. */
#include "net/relay/resolver.h"

int resolver_start(Hub *hub UNUSED, int socket UNUSED)
{
    errno = ENOTSUP;
    return -1;
}
