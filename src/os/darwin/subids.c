/* macOS has no user namespaces. */
#include "os/subids.h"

bool subids_find(Subids *out)
{
    *out = (Subids){0};
    return false;
}

void subids_map_begin(Mapping *mapping, pid_t pid UNUSED, Subids ids UNUSED, bool as_image UNUSED)
{
    *mapping = (Mapping){0};
}

int subids_map_finish(Mapping *mapping UNUSED, Error *err UNUSED)
{
    return 0;
}

bool subids_entered(void)
{
    return false;
}

int subids_enter(Error *err)
{
    return fail(err, "unenforceable", "images need user namespaces, which macOS does not have");
}
