#include "backend/linux/landlock.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "backend/linux/trees.h"

/* From linux/landlock.h, which is older than the kernel on most distributions. */
typedef struct {
    uint64_t files;
    uint64_t network;
    uint64_t scopes;
} Ruleset;

typedef struct __attribute__((packed)) {
    uint64_t allowed;
    int32_t fd;
} PathRule;

enum {
    ASK_VERSION = 1,
    RULE_PATH_BENEATH = 1,

    FILE_EXECUTE = 1 << 0,
    FILE_WRITE = 1 << 1,
    FILE_READ = 1 << 2,
    FOLDER_READ = 1 << 3,
    FILE_TRUNCATE = 1 << 14,
    RIGHTS_OF_ABI_2 = (1 << 14) - 1,
    RIGHTS_TO_READ = FILE_EXECUTE | FILE_READ | FOLDER_READ,
    RIGHTS_ON_A_FILE = FILE_EXECUTE | FILE_WRITE | FILE_READ | FILE_TRUNCATE,

    SCOPE_ABSTRACT_SOCKETS = 1 << 0,
    SCOPE_SIGNALS = 1 << 1,
};

int landlock_abi(void)
{
    return (int)MAX(syscall(SYS_landlock_create_ruleset, NULL, 0, ASK_VERSION), 0);
}

static uint64_t rights_of(int abi)
{
    return RIGHTS_OF_ABI_2 | (abi >= 3 ? FILE_TRUNCATE : 0);
}

static int allow(int ruleset, const char *path, uint64_t rights)
{
    AUTO_CLOSE int place = place_open(AT_FDCWD, path);
    struct stat info;
    if (place < 0 || fstat(place, &info) < 0)
        return -1;
    PathRule rule = {S_ISDIR(info.st_mode) ? rights : rights & RIGHTS_ON_A_FILE, place};
    return (int)syscall(SYS_landlock_add_rule, ruleset, RULE_PATH_BENEATH, &rule, 0);
}

static uint64_t rights_in_view(const Mount *mount)
{
    switch (mount->kind) {
    case MOUNT_WRITE:
    case MOUNT_TMPFS:
    case MOUNT_OVERLAY:
        return UINT64_MAX;
    case MOUNT_DEVICE:
    case MOUNT_PTS:
    case MOUNT_PROC:
        return FILE_WRITE | FILE_TRUNCATE;
    default:
        return 0;
    }
}

static int allow_view(int ruleset, const Mounts *mounts, uint64_t handled, Error *err)
{
    if (allow(ruleset, "/", RIGHTS_TO_READ) < 0)
        return fail_errno_as(err, "landlock", "add a Landlock rule for /");
    vec_each (mount, mounts) {
        uint64_t rights = mount->flags & MOUNT_ABSENT ? 0 : rights_in_view(mount) & handled;
        if (rights && allow(ruleset, mount->target, rights) < 0)
            return fail_errno_as(err, "landlock", "add a Landlock rule for %s", mount->target);
    }
    return 0;
}

int landlock_behind_view(const Setup *setup, Standing *standing, Error *err)
{
    int abi = landlock_abi();
    standing->landlock_abi = abi;
    /* Any rule on files forbids mounting, and so a sandbox inside. */
    standing->landlock_files = abi >= LANDLOCK_ABI_REFER && !setup->traits.allow_nesting;
    standing->landlock_scopes = abi >= LANDLOCK_ABI_SCOPES;
    Ruleset wanted = {
        .files = standing->landlock_files ? rights_of(abi) : 0,
        .scopes = standing->landlock_scopes ? SCOPE_ABSTRACT_SOCKETS | SCOPE_SIGNALS : 0,
    };
    if (!wanted.files && !wanted.scopes)
        return 0;

    AUTO_CLOSE int ruleset = (int)syscall(SYS_landlock_create_ruleset, &wanted, sizeof wanted, 0);
    if (ruleset < 0)
        return fail_errno_as(err, "landlock", "create a Landlock ruleset");
    if (wanted.files && allow_view(ruleset, &setup->mounts, wanted.files, err) < 0)
        return -1;
    if (syscall(SYS_landlock_restrict_self, ruleset, 0) < 0)
        return fail_errno_as(err, "landlock", "enforce the Landlock ruleset");
    return 0;
}
