/* macOS has no snapshots, which are all that a pause is for. */
#include "helper/init/pause.h"

void pause_serve(int channel, const Service *service UNUSED)
{
    Error err;
    fail(&err, "unenforceable", "a sandbox cannot be paused on macOS");
    failure_send(channel, &err);
}
