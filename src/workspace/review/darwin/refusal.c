/* macOS has no overlay mounts, so no run is kept. */
#include "changes/darwin/refusal.h"

#include "workspace/review/kept_run.h"

void kept_run_make_state_folder(void)
{
}

KeptRun *kept_run_new(const Plan *plan UNUSED, const char *program UNUSED, Error *err)
{
    refuse_changes("--cow", err);
    return NULL;
}

KeptRun *kept_run_for_held(const char *source UNUSED, Time since UNUSED, int *files UNUSED,
                           Error *err)
{
    refuse_changes("keeping changes for review", err);
    return NULL;
}

const Keeping *kept_run_keeping(const KeptRun *run UNUSED)
{
    return NULL;
}

void kept_run_finish(KeptRun *run UNUSED, Result *result UNUSED)
{
}

const char *kept_run_find_held(Arena *arena UNUSED)
{
    return NULL;
}

int kept_run_check_ended(const Store *store UNUSED, Error *err UNUSED)
{
    return 0;
}
