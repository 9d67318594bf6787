/*
 * Darwin has no network namespace for a broker to enter, and so no SYNs to catch. Its backends
 * reach the network through the proxy alone and refuse --publish, so nothing leads here.
 */
#include "net/relay/broker.h"

static int unsupported(void)
{
    errno = ENOTSUP;
    return -1;
}

int broker_start(int inside UNUSED)
{
    return unsupported();
}

int broker_socket(int broker UNUSED, int family UNUSED)
{
    return unsupported();
}

int broker_answer(int broker UNUSED, const Syn *syn UNUSED)
{
    return unsupported();
}

bool syn_receive(int raw UNUSED, Syn *out UNUSED)
{
    return false;
}

void syn_refuse(int raw UNUSED, const Syn *syn UNUSED)
{
}
