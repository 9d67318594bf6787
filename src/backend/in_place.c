#include "backend/in_place.h"

#include <inttypes.h>
#include <sys/statvfs.h>

#include "backend/ladder.h"
#include "base/path.h"
#include "base/random.h"
#include "policy/git/wrapper/wrapper.h"
#include "policy/network/network.h"
#include "policy/resolve.h"
#include "policy/secrets/secrets.h"
#include "policy/variable.h"

/* A path inside, and the host's folder that stands in for it. */
typedef struct {
    const char *inside;
    const char *host;
} Alias;

typedef struct InPlace {
    Arena *arena;
    const Plan *plan;
    const char *scratch;
    Mounts mounts;
    VEC(Alias) aliases; /* parents first */
    Strings variables;
    bool can_deny;
    bool lost_guards;
} InPlace;

static const char git_config[] = "/etc/gitconfig";

static int cannot(const char *backend, OptionId id, Error *err)
{
    fail(err, "unenforceable", "the %s backend cannot do %s, which needs a mount namespace",
         backend, option_flag(id).text);
    return with_fix(err, "leave it out, or see `hutch doctor` for what the other backends lack");
}

int in_place_admit(const Plan *plan, const char *backend, Error *err)
{
    static const OptionId needs_mounts[] = {OPT_WORKDIR_AT, OPT_MOUNT,   OPT_MOUNT_RW, OPT_TMPFS,
                                            OPT_TMP_SIZE,   OPT_OVERLAY, OPT_COW};
    for (size_t i = 0; i < COUNT(needs_mounts); i++) {
        OptionId id = needs_mounts[i];
        if (options[id].type == VALUE_FLAG ? policy_flag(plan->policy, id)
                                           : policy_has(plan->policy, id))
            return cannot(backend, id, err);
    }
    return 0;
}

const Mount *in_place_find_restriction(const Plan *plan, Origin least)
{
    const Mount *shown = NULL; /* the outermost entry around this one that shows the host */
    const Mount *writable = NULL;
    vec_each (mount, &plan->mounts) {
        shown = shown && path_within(mount->target, shown->target) ? shown : NULL;
        writable = writable && path_within(mount->target, writable->target) ? writable : NULL;
        bool restricts =
            (shown &&
             (mount->kind == MOUNT_HIDE || mount->kind == MOUNT_TMPFS || is_masked_copy(mount))) ||
            (writable && mount->kind == MOUNT_READ && !(mount->flags & MOUNT_IS_SOCKET));
        if (restricts && mount->origin >= least && !(mount->flags & MOUNT_ABSENT))
            return mount;
        if (!mount_shows_host(mount) || !same(mount->source, mount->target))
            continue;
        shown = shown ?: mount;
        writable = writable ?: mount->kind == MOUNT_WRITE ? mount : NULL;
    }
    return NULL;
}

static const Alias *alias_of(const InPlace *state, const char *path)
{
    for (size_t i = state->aliases.count; i > 0; i--)
        if (path_within(path, state->aliases.items[i - 1].inside))
            return &state->aliases.items[i - 1];
    return NULL;
}

static const char *on_host(const InPlace *state, const char *path)
{
    const Alias *alias = *path == '/' ? alias_of(state, path) : NULL;
    return alias ? path_move(state->arena, path, alias->inside, alias->host) : path;
}

static void add(InPlace *state, MountKind kind, unsigned flags, const char *target,
                const char *source, const Mount *from)
{
    vec_push(&state->mounts, (Mount){.kind = kind,
                                     .flags = flags,
                                     .target = target,
                                     .source = source,
                                     .binary_size = kind == MOUNT_FILE ? from->binary_size : 0,
                                     .origin = from->origin,
                                     .reason = from->reason});
}

static const char *add_private_folder(InPlace *state, const char *name, const Mount *from)
{
    const char *path = path_join(state->arena, state->scratch, name);
    bool is_read_only = from->kind == MOUNT_TMPFS && !(from->mode & S_IWUSR);
    add(state, is_read_only ? MOUNT_READ : MOUNT_WRITE, MOUNT_IS_FOLDER | MOUNT_OURS, path, path,
        from);
    return path;
}

static bool lies_in_ours(const InPlace *state, const char *target)
{
    const Alias *alias = alias_of(state, target);
    return alias && !same(alias->inside, alias->host) && !same(alias->inside, target);
}

/* What was mounted in the private home is linked from there, so that `~/.rustup` still leads to it.
 */
static void translate_bind(InPlace *state, const Mount *mount)
{
    if (lies_in_ours(state, mount->target) && !(mount->flags & MOUNT_ON_HOST))
        add(state, MOUNT_LINK, 0, on_host(state, mount->target), mount->source, mount);
    add(state, mount->kind, mount->flags & (MOUNT_IS_FOLDER | MOUNT_OURS), mount->source,
        mount->source, mount);
    if (!same(mount->source, mount->target) || lies_in_ours(state, mount->target))
        vec_push(&state->aliases, (Alias){mount->target, mount->source});
}

static void translate_tmpfs(InPlace *state, const Mount *mount)
{
    if (same(mount->target, "/dev/shm")) {
        add(state, MOUNT_TMPFS, MOUNT_IS_FOLDER, mount->target, "", mount);
        return;
    }
    const char *name = same(mount->target, state->plan->home)
                           ? "home"
                           : arena_printf(state->arena, "tmp%zu", state->aliases.count);
    vec_push(&state->aliases, (Alias){mount->target, add_private_folder(state, name, mount)});
}

/* A copied or generated file of /etc gives way to the host's own. Git's has a variable to find it.
 */
static void translate_file(InPlace *state, const Mount *mount)
{
    Resolved found;
    if (path_within(mount->target, SCRIPT_FOLDER) && !lies_in_ours(state, mount->target))
        vec_push(&state->aliases, (Alias){SCRIPT_FOLDER, add_private_folder(state, "bin", mount)});
    if (path_within(mount->target, TRUST_FOLDER) && !lies_in_ours(state, mount->target))
        vec_push(&state->aliases, (Alias){TRUST_FOLDER, add_private_folder(state, "trust", mount)});
    if (lies_in_ours(state, mount->target)) {
        add(state, mount->kind, 0, on_host(state, mount->target), mount->source, mount);
    } else if (mount->kind == MOUNT_FILE && same(mount->target, git_config)) {
        const char *path =
            path_join(state->arena, add_private_folder(state, "git", mount), "config");
        add(state, MOUNT_FILE, 0, path, mount->source, mount);
        vec_push(&state->aliases, (Alias){git_config, path});
        vec_push(&state->variables, arena_printf(state->arena, "GIT_CONFIG_SYSTEM=%s", path));
    } else if (mount->kind == MOUNT_FILE && resolve_path(state->arena, mount->target, &found) &&
               S_ISREG(found.info.st_mode)) {
        add(state, MOUNT_READ, 0, found.real, found.real, mount);
    }
}

static bool is_link_on_host(const char *path)
{
    struct stat info;
    return lstat(path, &info) == 0 && S_ISLNK(info.st_mode);
}

/*
 * For a backend that can take rights away beneath an allowed folder, also from names that do not
 * exist yet. Returns whether that is all there is to the entry.
 */
static bool translate_denial(InPlace *state, const Mount *mount)
{
    const char *place = on_host(state, mount->target);
    if (mount->kind == MOUNT_LINK && is_link_on_host(mount->target)) {
        add(state, MOUNT_LINK, MOUNT_ON_HOST, mount->target, mount->source, mount);
        return false;
    }
    if (!(mount->flags & MOUNT_ON_HOST))
        return false;
    if (is_masked_copy(mount)) {
        add(state, MOUNT_HIDE, 0, place, place, mount);
        return true;
    }
    if (mount->kind == MOUNT_FILE) {
        /* It stands in for a file that git cannot do without. */
        state->lost_guards |= mount->flags & MOUNT_GUARD;
        if (mount->flags & MOUNT_GUARD)
            add(state, MOUNT_READ, 0, place, place, mount);
        return mount->flags & MOUNT_GUARD;
    }
    if (mount->kind == MOUNT_PIN && !(mount->flags & MOUNT_ON_HOST))
        return true;
    if (mount->kind == MOUNT_PIN || mount->kind == MOUNT_HIDE || mount->flags & MOUNT_ABSENT) {
        add(state, mount->kind, mount->flags & MOUNT_IS_FOLDER, place, place, mount);
        return true;
    }
    /* A mount would have covered what the host has there, such as the user's real home. */
    if (mount->kind == MOUNT_TMPFS || mount->kind == MOUNT_PROC ||
        (mount_shows_host(mount) && !same(mount->source, place)))
        add(state, MOUNT_HIDE, MOUNT_IS_FOLDER, place, place, mount);
    return false;
}

bool in_place_lets_root_write_proc(const Plan *plan)
{
    static const char *const settings[] = {"/proc/sys", "/proc/sysrq-trigger", "/proc/irq",
                                           "/proc/bus", "/proc/fs"};
    bool is_safe = policy_flag(plan->policy, OPT_GPU);
    for (size_t i = 0; i < COUNT(settings) && is_safe; i++) {
        struct statvfs info;
        is_safe = statvfs(settings[i], &info) < 0 ? errno == ENOENT : info.f_flag & ST_RDONLY;
    }
    return is_safe;
}

static void translate_proc(InPlace *state, const Mount *mount)
{
    unsigned flags = in_place_lets_root_write_proc(state->plan) ? MOUNT_ROOT_MAY_WRITE : 0;
    add(state, MOUNT_PROC, MOUNT_IS_FOLDER | flags, mount->target, "", mount);
}

static void translate(InPlace *state, const Mount *mount)
{
    if (mount->kind == MOUNT_TMPFS && mount->flags & MOUNT_HELD)
        return;
    if ((state->can_deny && translate_denial(state, mount)) || mount->flags & MOUNT_ABSENT)
        return;
    if (mount_shows_host(mount) || mount->kind == MOUNT_DEVICE)
        translate_bind(state, mount);
    else if (mount->kind == MOUNT_TMPFS)
        translate_tmpfs(state, mount);
    else if (mount->kind == MOUNT_FILE || mount->kind == MOUNT_LINK)
        translate_file(state, mount);
    else if (mount->kind == MOUNT_PROC)
        translate_proc(state, mount);
}

/*
 * Apple's programs ask confstr for their temporary and cache folders, and ignore $TMPDIR. confstr
 * appends $DIRHELPER_USER_DIR_SUFFIX, which so gives them private ones. The user's own must stay
 * out of reach: xcrun's cache there names the programs that `git` and `cc` run on the host.
 */
static void add_user_folders(InPlace *state, const Backend *backend)
{
    static const Mount from = {.origin = FROM_DEFAULT, .reason = "a private folder of macOS"};
    AUTO_VEC Strings folders = {0};
    const char *suffix = path_name(state->scratch);
    backend->list_user_folders(state->arena, &folders);
    vec_each (folder, &folders) {
        const char *path = path_join(state->arena, *folder, suffix);
        add(state, MOUNT_WRITE, MOUNT_IS_FOLDER | MOUNT_OURS, path, path, &from);
    }
    state->mounts.failed |= folders.failed;
    vec_push(&state->variables, arena_printf(state->arena, "DIRHELPER_USER_DIR_SUFFIX=%s", suffix));
    vec_push(&state->variables,
             arena_printf(state->arena, "xcrun_db=%s/xcrun_db", on_host(state, system_tmp)));
}

/* At one place, what allows less comes later. */
static int by_target(const void *left, const void *right)
{
    static const int strictness[MOUNT_KINDS] = {[MOUNT_READ] = 1, [MOUNT_HIDE] = 2};
    const Mount *a = left;
    const Mount *b = right;
    return path_compare(a->target, b->target) ?: strictness[a->kind] - strictness[b->kind];
}

/* Not in $TMPDIR, which may be a folder that the sandbox can write, and so rename. */
static const char *choose_scratch(Arena *arena)
{
    Resolved base;
    if (!resolve_path(arena, "/tmp", &base) || access(base.real, W_OK) < 0)
        resolve_path(arena, getenv("TMPDIR") ?: "/var/tmp", &base);
    return arena_printf(arena, "%s/hutch-%016" PRIx64, base.real, random_for_name());
}

int in_place_begin(Launched *launched, Plan *plan, Error *err)
{
    InPlace *state = launched->in_place = malloc(sizeof *state);
    if (!state)
        return fail_memory(err);
    Setup *setup = &launched->setup;
    bool can_deny = launched->backend->can_deny;
    *state = (InPlace){.arena = &plan->arena,
                       .plan = plan,
                       .scratch = setup->scratch ?: choose_scratch(&plan->arena),
                       .can_deny = can_deny,
                       .lost_guards = !can_deny && in_place_find_restriction(plan, FROM_DEFAULT)};
    vec_each (mount, &plan->mounts)
        translate(state, mount);
    if (launched->backend->list_user_folders)
        add_user_folders(state, launched->backend);
    vec_sort(&state->mounts, by_target);

    Isolation isolation;
    if (isolation_of(plan->policy, &isolation, err) < 0)
        return -1;
    setup->traits.is_preferred = isolation == ISOLATION_PREFERRED;
    setup->mounts = state->mounts;
    setup->scratch = state->scratch;
    for (size_t i = 0; plan->network && i < plan->network->loopback_count; i++)
        buf_add(&setup->host_ports, &(int){plan->network->loopback[i].port}, sizeof(int));
    bool failed = state->mounts.failed || state->aliases.failed || state->variables.failed;
    return failed || plan->arena.failed ? fail_memory(err) : 0;
}

/* NAME=VALUE, where the value may be a path or a list of them. */
static const char *translate_variable(const InPlace *state, const char *entry)
{
    AUTO_BUF Buf out = {0};
    size_t length = strcspn(entry, "=");
    buf_add(&out, entry, length);
    for (const char *at = entry + length; *at; at += length) {
        buf_putc(&out, *at++);
        length = strcspn(at, ":");
        buf_puts(&out, on_host(state, arena_slice(state->arena, at, length)));
    }
    state->arena->failed |= out.failed;
    return arena_copy(state->arena, buf_text(&out));
}

void in_place_commit(Launched *launched, Plan *plan)
{
    InPlace *state = launched->in_place;
    vec_each (entry, &plan->env)
        *entry = translate_variable(state, *entry);
    vec_each (entry, &state->variables)
        variable_put_default(&plan->env, *entry);
    variable_put_default(&plan->env,
                         arena_printf(state->arena, "TMPDIR=%s", on_host(state, system_tmp)));
    plan->cwd = on_host(state, plan->cwd);
    plan->home = on_host(state, plan->home);
    plan->workdir_at = plan->workdir_at ? on_host(state, plan->workdir_at) : NULL;

    Mounts before = plan->mounts;
    plan->mounts = state->mounts;
    state->mounts = before;
}

bool in_place_lost_guards(const Launched *launched)
{
    return launched->in_place->lost_guards;
}

void in_place_free(InPlace *state)
{
    if (!state)
        return;
    vec_free(&state->mounts);
    vec_free(&state->aliases);
    vec_free(&state->variables);
    free(state);
}
