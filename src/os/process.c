#include "os/process.h"

#include <errno.h>
#include <stddef.h>
#include <sys/wait.h>

int process_reap(pid_t pid)
{
    int status = 0;
    while (waitpid(pid, &status, 0) < 0)
        if (errno != EINTR)
            return errno == ECHILD ? 0 : -1;
    return status;
}

void process_reap_group(pid_t leader)
{
    while (waitpid(-leader, NULL, 0) > 0 || errno == EINTR)
        continue;
}
