/*
 * Darwin has no network namespace for a porter to enter, and so no knocks. Its backends reach the
 * network through the proxy alone and refuse --publish, so nothing leads here.
 */
#include "net/relay/porter.h"

static int unsupported(void)
{
    errno = ENOTSUP;
    return -1;
}

int porter_start(int inside UNUSED)
{
    return unsupported();
}

int porter_socket(int porter UNUSED, int family UNUSED)
{
    return unsupported();
}

int porter_answer(int porter UNUSED, const Knock *knock UNUSED)
{
    return unsupported();
}

bool knock_receive(int raw UNUSED, Knock *out UNUSED)
{
    return false;
}

void knock_refuse(int raw UNUSED, const Knock *knock UNUSED)
{
}
