/* The bottom of the ladder: --isolation off, or all that is left for --isolation preferred. */
#include "backend/describe.h"
#include "backend/in_place.h"

static int admit(const Plan *plan, Error *err)
{
    return in_place_admit(plan, "none", err);
}

static void describe(const Plan *plan UNUSED, const Launched *launched, Coverage *coverage)
{
    const Enforcement *enforcement = &launched->enforcement;
    describe_version(coverage, "hutch " HUTCH_VERSION);
    unsigned held = enforcement->without_filter ? 0 : WALL(WALL_SYSCALLS) | WALL(WALL_NETWORK);
    describe_listener(enforcement, coverage);
    if (enforcement->proxy_port && !enforcement->without_internet)
        held &= ~WALL(WALL_NETWORK);
    coverage_give_up(coverage, ~held,
                     launched->setup.traits.without_walls
                         ? "isolation is off: commands can do all that you can"
                         : "NOT CONFINED: commands can read and write all your files, and reach "
                           "your processes and sockets");
}

const Backend none_backend = {
    .name = "none",
    .is_in_place = true,
    .needs_proxy = true,
    .admit = admit,
    .describe = describe,
};
