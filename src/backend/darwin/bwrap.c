#include "backend/bwrap/options.h"

int bwrap_explain(const Plan *plan UNUSED, Buf *out UNUSED, Error *err)
{
    fail(err, "usage", "bubblewrap runs on Linux alone, and this plan is of a Mac's files");
    return with_fix(err, "use --format seatbelt");
}
