/* On macOS a workspace with overlays is refused, and the model gets no tools for snapshots. */
#include "keeper/changes.h"

#include "changes/overlays.h"

static int amend(const Keeper *keeper UNUSED, Plan *plan, Error *err)
{
    return overlays_prepare(plan, NULL, err) ? 0 : -1;
}

const Service changes_service = {.amend = amend};
