/* The backends that make no namespace: `landlock`, and `none`. */
#include "helper/stages.h"

#include <grp.h>

#include "base/io.h"
#include "helper/init/oom.h"
#include "helper/init/terminal.h"
#include "helper/walls/linux/filter.h"
#include "helper/walls/linux/identity.h"
#include "helper/walls/linux/landlock.h"
#include "helper/walls/linux/lockdown.h"
#include "helper/walls/linux/loopback.h"
#include "helper/walls/reaper.h"
#include "os/process.h"

/* Root without its capabilities could not write a workdir that is someone else's. */
static int choose_ids(const Setup *setup, Enforcement *enforcement, Error *err)
{
    Ids owner = geteuid() == 0 ? sole_owner(&setup->mounts) : (Ids){0, 0};
    enforcement->is_other_user = owner.uid != 0 && setgroups(0, NULL) == 0;
    enforcement->is_host_root = !enforcement->is_other_user && root_kind() != ROOT_NONE;
    if (!enforcement->is_other_user)
        return 0;
    /* A change of ids makes us undumpable, so the init could not do this for each command. */
    oom_prepare(-1);
    oom_raise_score();
    if (setresgid(owner.gid, owner.gid, owner.gid) < 0 ||
        setresuid(owner.uid, owner.uid, owner.uid) < 0)
        return fail_errno(err, "take the ids of the workdir's owner");
    return 0;
}

static int shed_rights(Error *err)
{
    best_effort(drop_bounding_set());
    return drop_capabilities() < 0 ? fail_errno(err, "drop capabilities") : lockdown_seal(err);
}

static int load_filter(const Setup *setup, unsigned pieces, Enforcement *enforcement, int *listener,
                       Error *err)
{
    pieces |= lockdown_pieces(setup, enforcement->is_host_root) | PIECE(PIECE_MARKS) |
              PIECE(PIECE_SHARED_HOST);
    if (setup->traits.host_network)
        return lockdown_calls(pieces, NULL, err);
    if (listener) {
        if (lockdown_calls(pieces | PIECE(PIECE_PROXY_ONLY), listener, err) == 0)
            return 0;
        /* A process can have only one listener, and a container's runtime may hold it. */
        if (err->errnum != EBUSY || !setup->traits.is_preferred)
            return -1;
    }
    if (lockdown_calls(pieces | PIECE(PIECE_NO_INTERNET), NULL, err) < 0)
        return -1;
    enforcement->without_internet = listener != NULL;
    return 0;
}

static int build_with_landlock(const Setup *setup, Enforcement *enforcement, int *listener,
                               Error *err)
{
    AUTO_VEC Strings terminals = {0};
    for (const Pty *pty; !(setup->traits.single && terminals.count) && (pty = terminal_reserve());)
        vec_push(&terminals, pty->name);
    if (shed_rights(err) < 0 || landlock_alone(setup, &terminals, enforcement, err) < 0)
        return -1;

    bool has_proxy = enforcement->proxy_port && enforcement->landlock_abi >= LANDLOCK_ABI_TCP;
    unsigned pieces = enforcement->landlock_abi < LANDLOCK_ABI_UNIX ? PIECE(PIECE_NO_UNIX) : 0;
    return load_filter(setup, pieces, enforcement, has_proxy ? listener : NULL, err);
}

int stage_landlock(Setup *setup, Error *err)
{
    static const Walls walls = {build_with_landlock, loopback_answer};
    Enforcement enforcement = {0};
    if (receive_plan(setup, err) < 0 || choose_ids(setup, &enforcement, err) < 0)
        return -1;
    return reaper_run(setup, &walls, &enforcement, err);
}

/* What is still possible. With a proxy, the host's whole loopback is in reach, but no more. */
static int build_remains(const Setup *setup, Enforcement *enforcement, int *listener, Error *err)
{
    enforcement->without_filter = true;
    if (setup->traits.without_walls)
        return 0;
    if (shed_rights(err) < 0)
        return -1;
    enforcement->without_filter =
        load_filter(setup, 0, enforcement, enforcement->proxy_port ? listener : NULL, err) < 0;
    return enforcement->without_filter && is_passing_trouble(err->errnum) ? -1 : 0;
}

int stage_none(Setup *setup, Error *err)
{
    static const Walls walls = {build_remains, loopback_answer};
    Enforcement enforcement = {0};
    if (receive_plan(setup, err) < 0 ||
        (!setup->traits.without_walls && choose_ids(setup, &enforcement, err) < 0))
        return -1;
    return reaper_run(setup, &walls, &enforcement, err);
}
