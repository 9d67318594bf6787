/* hutch-relay: the relay for host rules alone, which has no OpenSSL to load. */
#include "net/relay/relay.h"

int main(void)
{
    return relay_main(NULL);
}
