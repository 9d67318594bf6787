/* Stands in for launcher.c where there are no namespaces to fork into. */
#include "runner/warm/launcher.h"

Launcher *launcher_start(SandboxConfig jobs UNUSED, Buf *note UNUSED, Error *err)
{
    fail(err, "unserved", "a warm launcher needs Linux");
    return NULL;
}

Launcher *launcher_hold(Launcher *launcher)
{
    return launcher;
}

void launcher_drop(Launcher *launcher UNUSED)
{
}

Sandbox *launcher_open(Launcher *launcher UNUSED, Lifetime lifetime UNUSED, Error *err)
{
    fail(err, "unserved", "a warm launcher needs Linux");
    return NULL;
}
