/* Namespaces, mounts by descriptor, seccomp and Landlock. The work is in linux/stage_native.c. */
#include "backend/describe.h"

static void describe(const Plan *plan, const Launched *launched, Coverage *coverage)
{
    describe_version(coverage, "hutch " HUTCH_VERSION);
    describe_namespaces(plan, &launched->enforcement, coverage);
}

const Backend native_backend = {
    .name = "native",
    .starts_early = true,
    .takes_early_command = true,
    .has_overlays = true,
    .describe = describe,
};
