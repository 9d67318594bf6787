#include "tools/confined/confine.h"

#include <sys/resource.h>

#include "base/util.h"
#include "os/darwin/private.h"

int confine_tools(void)
{
    static const char profile[] = "(version 1)(deny default)(deny process-info* nvram*)"
                                  "(allow process-info* (target self))";
    char *message = NULL;
    if (setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0}) < 0)
        return -1;
    if (sandbox_init_with_parameters(profile, 0, (const char *[]){NULL}, &message) == 0)
        return 0;
    sandbox_free_error(message);
    errno = EPERM;
    return -1;
}
