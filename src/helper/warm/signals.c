#include "helper/warm/signals.h"

#include <signal.h>
#include <stddef.h>

static struct {
    int number;
    struct sigaction action;
} aside[NSIG];

static size_t count;
static sigset_t blocked;

void signals_set_aside(void)
{
    count = 0;
    for (int number = 1; number < NSIG; number++) {
        struct sigaction *action = &aside[count].action;
        if (sigaction(number, NULL, action) < 0 || action->sa_handler == SIG_DFL)
            continue;
        aside[count++].number = number;
        signal(number, SIG_DFL);
    }
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, &blocked);
}

void signals_restore(void)
{
    for (size_t i = 0; i < count; i++)
        sigaction(aside[i].number, &aside[i].action, NULL);
    sigprocmask(SIG_SETMASK, &blocked, NULL);
}
