/* The backends of macOS: `seatbelt`, and `none`. */
#include "helper/stages.h"

#include "helper/walls/reaper.h"
#include "helper/walls/seatbelt/profile.h"
#include "os/darwin/private.h"
#include "os/darwin/tree.h"

/* The init does what sandbox-exec would, which saves an exec and keeps a failure on the lifeline.
 */
static int enter_profile(const Setup *setup, Enforcement *enforcement, int *listener UNUSED,
                         Error *err)
{
    CLEANUP(seatbelt_profile_free) SeatbeltProfile profile;
    if (seatbelt_profile(setup, enforcement->proxy_port, &profile, err) < 0)
        return -1;
    char *message = NULL;
    errno = 0;
    if (sandbox_init_with_parameters(buf_text(&profile.text), 0, profile.parameters.items,
                                     &message) == 0)
        return 0;
    /* Only the kernel's refusal may lead down the ladder, and never a fault in the profile. */
    bool is_forbidden = errno == EPERM;
    fail(err, is_forbidden ? "seatbelt" : "profile", "Seatbelt refused the profile: %s",
         message ?: "no reason was given");
    sandbox_free_error(message);
    return with_fix(err, is_forbidden
                             ? "start hutch outside any other Seatbelt sandbox"
                             : "report it, with what `hutch explain --format seatbelt` prints");
}

int stage_seatbelt(Setup *setup, Error *err)
{
    static const Walls walls = {enter_profile};
    AUTO_ARENA Arena arena = {0};
    if (receive_plan(setup, err) < 0)
        return -1;
    tree_know_badge(seatbelt_badge(setup, &arena));
    return reaper_run(setup, &walls, &(Enforcement){.without_filter = true}, err);
}

static int build_nothing(const Setup *setup UNUSED, Enforcement *enforcement UNUSED,
                         int *listener UNUSED, Error *err UNUSED)
{
    return 0;
}

int stage_none(Setup *setup, Error *err)
{
    static const Walls walls = {build_nothing};
    if (receive_plan(setup, err) < 0)
        return -1;
    return reaper_run(setup, &walls, &(Enforcement){.without_filter = true}, err);
}
