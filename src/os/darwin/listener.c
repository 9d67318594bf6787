#include "os/listener.h"

#include "base/util.h"

/* macOS has no table of them for a user to read. */
bool host_listens_on(int port UNUSED)
{
    return false;
}
