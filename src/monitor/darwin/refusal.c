/* Seatbelt's rules go by name, so no sandbox on macOS has a monitor. */
#include "monitor/monitor.h"

int monitor_main(Error *err)
{
    return fail(err, "usage", "there is no monitor on macOS");
}
