#include "helper/walls/linux/lockdown.h"

#include <linux/capability.h>
#include <linux/keyctl.h>
#include <linux/securebits.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/syscall.h>

#include "helper/init/intercept/intercept.h"
#include "helper/walls/linux/filter.h"
#include "helper/walls/linux/landlock.h"
#include "os/linux/capabilities.h"
#include "os/tree.h"

/*
 * What root in an image has: enough to install packages, to act as other users and to run sshd.
 * No chroot leads out of the view, which is mounted on the very root of the namespace.
 */
#define IMAGE_CAPABILITIES                                                                         \
    (1U << CAP_CHOWN | 1U << CAP_DAC_OVERRIDE | 1U << CAP_FOWNER | 1U << CAP_FSETID |              \
     1U << CAP_KILL | 1U << CAP_SETGID | 1U << CAP_SETUID | 1U << CAP_SYS_CHROOT)

static uint32_t commands_capabilities;

int drop_capabilities(void)
{
    return keep_capabilities(commands_capabilities);
}

int lockdown_seal(Error *err)
{
    if (prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) < 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        return fail_errno(err, "seal the init");
    return 0;
}

int drop_bounding_set(void)
{
    /* The kernel says EINVAL after the last one that it knows. */
    int capability = 0;
    while ((capability < 32 && commands_capabilities >> capability & 1) ||
           prctl(PR_CAPBSET_DROP, capability, 0, 0, 0) == 0)
        capability++;
    if (errno != EINVAL || capability <= CAP_SYS_ADMIN)
        return -1;
    /* In an image uid 0 keeps those that are left across an exec, and loses them with setuid. */
    return prctl(PR_SET_SECUREBITS,
                 commands_capabilities ? 0 : SECBIT_NOROOT | SECBIT_NOROOT_LOCKED);
}

/*
 * CAP_SYS_PTRACE lets the watchdog read the memory use of a process that is not dumpable, and
 * CAP_SYS_RESOURCE the mark of another user's. Mapping uid 0 in a new user namespace takes
 * CAP_SETFCAP. All of them reach only as far as the sandbox's own user namespace.
 */
static int limit_capabilities(const Setup *setup)
{
    uint32_t own = 1U << CAP_SYS_PTRACE;
    if (setup->traits.image_ids) {
        commands_capabilities =
            IMAGE_CAPABILITIES | (setup->traits.allow_nesting ? 1U << CAP_SETFCAP : 0);
        own |= commands_capabilities | 1U << CAP_SYS_RESOURCE | 1U << CAP_SETFCAP;
    }
    return drop_bounding_set() < 0 ? -1 : keep_capabilities(own);
}

/* A workspace makes and covers its placeholders after the filter has been loaded. */
static bool will_be_mounted(const Setup *setup, const Mount *mount)
{
    return !(mount->flags & MOUNT_ABSENT) ||
           (mount->flags & MOUNT_PLACEHOLDER && !setup->traits.single);
}

static unsigned pieces_for_mounts(const Setup *setup)
{
    unsigned pieces = 0;
    vec_each (mount, &setup->mounts) {
        if (mount->flags & MOUNT_REPLACEABLE)
            pieces |= PIECE(PIECE_ASK_RENAME) | PIECE(PIECE_ASK_REMOVE);
        else if (mount->kind == MOUNT_OVERLAY && !(mount->flags & MOUNT_HELD))
            pieces |= PIECE(PIECE_ASK_RENAME);
        else if (intercept_removes_folder(mount) && will_be_mounted(setup, mount))
            pieces |= PIECE(PIECE_ASK_RMDIR);
        else if (mount->flags & MOUNT_KEEPS_TIMES && !setup->traits.allow_nesting)
            pieces |= PIECE(PIECE_ASK_TIMES);
    }
    return pieces;
}

unsigned lockdown_pieces(const Setup *setup, bool was_root)
{
    bool nesting = setup->traits.allow_nesting;
    unsigned pieces = PIECE(PIECE_BASE) | pieces_for_mounts(setup);
    pieces |= setup->traits.single ? 0 : PIECE(PIECE_MARKS);
    pieces |= nesting ? 0 : PIECE(PIECE_NO_NESTING);
    ImageIds ids = setup->traits.image_ids;
    pieces |= nesting || ids == IMAGE_SINGLE_ID ? 0 : PIECE(PIECE_NO_UNSHARE);
    pieces |= ids == IMAGE_SINGLE_ID ? PIECE(PIECE_KEEPS_IDS) : 0;
    pieces |= (ids ? ids == IMAGE_SINGLE_ID : was_root) ? PIECE(PIECE_KEEPS_OWNERS) : 0;
    pieces |= ids ? PIECE(PIECE_ASK_SETUID) : 0;
    pieces |= ids || was_root ? PIECE(PIECE_NO_SETUID) : 0;
    /* Other sandboxes need openat2, and with that any mode can be set. */
    if ((ids || was_root) && !nesting)
        pieces |= PIECE(PIECE_NO_OPENAT2) | PIECE(PIECE_ASK_SETGID) | PIECE(PIECE_NO_SETGID);
    return pieces;
}

/*
 * A process can have only one listener. Where the proxy or a container's runtime has it, the calls
 * that the init would have helped with fail instead.
 */
static int load_filter(unsigned pieces, uint64_t key)
{
    if ((pieces & PIECES_THAT_ASK) && !(pieces & PIECE(PIECE_PROXY_ONLY))) {
        int listener = filter_load(pieces, key);
        if (listener >= 0)
            intercept_begin(listener, commands_capabilities);
        if (listener >= 0 || (errno != EBUSY && errno != EINVAL))
            return MIN(listener, 0);
    }
    return filter_load(pieces & ~PIECES_THAT_ASK, key);
}

int lockdown_calls(unsigned pieces, int *listener, Error *err)
{
    /*
     * The filter keeps keyrings out of reach. A new session keyring for every sandbox would use up
     * the user's quota of 200 keys, so one is tried only where /proc/keys cannot be covered.
     */
    if (!(pieces & PIECE(PIECE_NO_NESTING)))
        best_effort(syscall(SYS_keyctl, KEYCTL_JOIN_SESSION_KEYRING, NULL));

    uint64_t key = 0;
    int loaded = getentropy(&key, sizeof key) < 0 ? -1 : load_filter(pieces, key);
    if (loaded < 0)
        return fail_errno_as(err, "seccomp", "load the system call filter");
    if (listener)
        *listener = loaded;
    tree_prepare(key);
    explicit_bzero(&key, sizeof key);
    return 0;
}

int lockdown(const Setup *setup, Lockdown how, Enforcement *enforcement, Error *err)
{
    /* The ruleset is made while we can still open every place that it names. */
    AUTO_CLOSE int ruleset = -1;
    int hosts_proc = how.identity && enforcement->without_proc ? how.identity->host_proc : -1;
    if (landlock_prepare(setup, hosts_proc, enforcement, &ruleset, err) < 0)
        return -1;
    /* Change ids before PR_SET_DUMPABLE, because setresuid resets that to fs.suid_dumpable. */
    if ((how.identity && identity_finish(how.identity, err) < 0) || lockdown_seal(err) < 0)
        return -1;
    if (!how.lacks_capabilities && limit_capabilities(setup) < 0)
        return fail_errno(err, "drop capabilities");
    if (lockdown_calls(lockdown_pieces(setup, how.was_root) | how.more_pieces, NULL, err) < 0)
        return -1;
    return ruleset < 0 ? 0 : landlock_enter(ruleset, err);
}
