/* Darwin does not say how long a thread has waited, so a job's time there is that on the clock. */
#include "os/schedule.h"

#include "base/util.h"

void thread_times_add(ThreadTimes *sum UNUSED, pid_t pid UNUSED)
{
}

void threads_renice(pid_t pid UNUSED, int nice UNUSED)
{
}
