/* Turning the rows of cache_table.c into rules. */
#include <fcntl.h>
#include <time.h>

#include "base/io.h"
#include "os/nofollow.h"
#include "policy/compile.h"
#include "policy/network/network.h"
#include "policy/network/verdict.h"
#include "policy/toolchain/cache_parts.h"
#include "policy/toolchain/planted.h"
#include "policy/variable.h"

enum {
    MAX_PARTS = 64, /* that fit one pattern */
    MAX_GO_ENV_SIZE = 64 * KIB,
};

/* Where things are on the host. */

char *read_settings(View *view, const char *path, size_t limit)
{
    Resolved file;
    if (!path || access(path, F_OK) < 0 || !resolve_ordinary(view, path, &file) ||
        view_is_steered(view, &file) || view_is_writable(view, file.real))
        return NULL;
    vec_each (guard, &view->guards)
        if (guard->origin == FROM_USER && guard->kind == MOUNT_HIDE &&
            path_within(file.real, guard->path))
            return NULL;
    return inspect_file(view, file.real, limit);
}

static const char *locate_by(const View *view, const Location *location, const char *place,
                             const char *bases)
{
    const char *base = bases ? next_word(view->arena, &bases, ':')
                             : path_join(view->arena, view->home, location->usual);
    place = place ?: path_join(view->arena, base, location->below ?: "");
    return *place == '/' ? path_clean(view->arena, place) : NULL;
}

static const char *go_setting(Caches *caches, const char *name)
{
#ifdef __APPLE__
    static const Location file = {"GOENV", NULL, "Library/Application Support", "go/env"};
#else
    static const Location file = {"GOENV", "XDG_CONFIG_HOME", ".config", "go/env"};
#endif
    View *view = caches->view;
    if (!caches->go_env) {
        const char *path = locate_by(view, &file, view_variable(view, file.variable),
                                     file.base ? view_variable(view, file.base) : NULL);
        const char *text = read_settings(view, path, MAX_GO_ENV_SIZE);
        caches->go_env = arena_printf(view->arena, "\n%s", text ?: "");
    }
    const char *line = strstr(caches->go_env, arena_printf(view->arena, "\n%s=", name));
    const char *value = line ? line + strlen(name) + 2 : "";
    size_t length = strcspn(value, "\r\n");
    return length > 0 ? arena_slice(view->arena, value, length) : NULL;
}

const char *caches_setting(Caches *caches, const char *name)
{
    if (!name)
        return NULL;
    bool is_gos = starts_with(name, "GO") || starts_with(name, "CGO_");
    return view_variable(caches->view, name) ?: is_gos ? go_setting(caches, name) : NULL;
}

const char *caches_locate(Caches *caches, const Location *location)
{
    return locate_by(caches->view, location, caches_setting(caches, location->variable),
                     caches_setting(caches, location->base));
}

/* A workspace that has filled a cache of its own goes on with it. An overlay would cover it. */

int caches_open_own(const Caches *caches, const char *inside)
{
    errno = ENOENT;
    if (!caches->context->home || caches->context->writable == WRITABLE_EMPTIED ||
        !path_within(inside, caches->home))
        return -1;
    return open_nofollow(
        path_move(caches->view->arena, inside, caches->home, caches->context->home),
        O_RDONLY | O_NONBLOCK | O_NOCTTY);
}

static bool is_filled(int folder)
{
    AUTO_DIR DIR *listing = folder < 0 ? NULL : open_listing(folder, ".");
    return listing && next_entry(listing);
}

static const char *workspace_variable(const Caches *caches, const char *name)
{
    if (name && caches->context->variables)
        vec_each (entry, caches->context->variables)
            if (variable_matches(*entry, name))
                return *entry + strlen(name) + 1;
    return NULL;
}

/* Whether the workspace's variables send the tool to a folder that is in use, or is shared. */
static bool workspace_has_cache(const Caches *caches)
{
    Arena *arena = caches->view->arena;
    const Location *location = &caches->cache->location;
    const char *place = workspace_variable(caches, location->variable);
    const char *base = workspace_variable(caches, location->base);
    if (place && policy_has(caches->view->policy, OPT_CACHE_DIR))
        return true;
    if ((!place && !base) || !caches->context->extra)
        return false;
    place = place ?: path_join(arena, base, location->below);
    vec_each (rule, caches->context->extra) {
        if (rule->kind != MOUNT_WRITE || !path_within(place, rule->target))
            continue;
        AUTO_CLOSE int own = open_nofollow(path_move(arena, place, rule->target, rule->source),
                                           O_RDONLY | O_DIRECTORY);
        return is_filled(own);
    }
    return false;
}

/* Showing. */

/* Outside root's idmapped mounts, overlayfs cannot copy up what has another owner or group. */
static bool can_overlay(const Caches *caches, const Resolved *folder)
{
    return caches->context->writable == WRITABLE_AS_ASKED &&
           (geteuid() == 0 ||
            (folder->info.st_uid == geteuid() && folder->info.st_gid == getegid()));
}

/* Returns false if the tool could do nothing with it. */
static bool add_rule(Caches *caches, const Resolved *folder, const char *inside, CacheUse use,
                     const char *reason)
{
    View *view = caches->view;
    bool may_read = use > USE_DOWNLOADS || (use == USE_DOWNLOADS && !caches->is_online);
    Mount rule = view_bind(view, folder, MOUNT_READ, FROM_TOOLCHAIN, inside);
    rule.reason = reason;
    if (use != USE_READS && can_overlay(caches, folder)) {
        rule.flags |= MOUNT_CACHE | (may_read ? MOUNT_OR_READ_ONLY : 0) |
                      (caches->context->home ? MOUNT_KEPT : 0);
        rule.size = view_tmpfs(view, inside, 0, FROM_TOOLCHAIN).size;
    } else if (!may_read) {
        return false;
    }
    view_add(view, rule);
    return true;
}

static void add_empty_folder(View *view, const char *inside, const char *reason)
{
    Mount rule = view_tmpfs(view, inside, 0700, FROM_TOOLCHAIN);
    rule.reason = reason;
    view_add(view, rule);
}

/*
 * Go sets the times of the entries that it uses, which copies them to the overlay's layer. Once a
 * day it reads the times of all, to delete the unused. A layer that is thrown away would pay for
 * both in every run, so the first does nothing, and the second seems to have just been done.
 */
static void spare_housekeeping(const Caches *caches, const char *inside)
{
    View *view = caches->view;
    Mount *rule = view->rules.failed ? NULL : &view->rules.items[view->rules.count - 1];
    if (!rule || !(rule->flags & MOUNT_CACHE) || rule->flags & MOUNT_KEPT)
        return;
    rule->flags |= MOUNT_KEEPS_TIMES;
    view_add_file(view, path_join(view->arena, inside, caches->cache->trim_stamp),
                  arena_printf(view->arena, "%lld", (long long)time(NULL)),
                  "keeps the tool from trimming the host's cache");
}

static void cover_private_part(const Caches *caches)
{
    Arena *arena = caches->view->arena;
    AUTO_VEC Strings found = {0};
    pattern_expand(arena, caches->folder.real, caches->cache->private_part, &found);
    vec_each (path, &found)
        add_empty_folder(caches->view, path_move(arena, *path, caches->folder.real, caches->inside),
                         "the host's clones may be private, and name credentials");
    arena->failed |= found.failed;
}

/* By --tmpfs, --hide or --mount. A size for the home, or --read on it, says nothing of caches. */
static bool user_has_covered(const Caches *caches, const char *inside)
{
    vec_each (rule, &caches->view->rules) {
        if (rule->origin != FROM_USER || rule->kind == MOUNT_LINK ||
            !path_within(inside, rule->target))
            continue;
        if (rule->kind == MOUNT_TMPFS
                ? !same(rule->target, caches->home)
                : !mount_has_source(rule) || !same(rule->source, rule->target))
            return true;
    }
    return false;
}

static bool is_fit_to_show(const View *view, const Resolved *folder)
{
    return S_ISDIR(folder->info.st_mode) && !view_is_too_broad(view, folder->real) &&
           !may_be_steered(view, folder) && !path_within(view->workdir, folder->real);
}

static void note_shared(const Caches *caches)
{
    View *view = caches->view;
    SharedCache *shared = arena_alloc(view->arena, sizeof *shared);
    if (!shared)
        return;
    *shared = (SharedCache){caches->folder.real, caches->evidence, caches->cache->tool,
                            view->shared_caches};
    view->shared_caches = shared;
}

bool cache_show_part(Caches *caches, const char *name)
{
    View *view = caches->view;
    const char *inside = path_join(view->arena, caches->inside, name);
    Resolved part = caches->folder;
    if (*name && !resolve_below(view->arena, caches->folder.real, name, &part))
        return false;
    if (!is_fit_to_show(view, &part) || user_has_covered(caches, inside))
        return false;
    AUTO_CLOSE int own = caches_open_own(caches, inside);
    if (is_filled(own) || is_shown_writable(view, part.real))
        return true;
    if (caches->is_withheld) {
        add_empty_folder(view, inside, "in place of the host's cache");
        return true;
    }
    if (!add_rule(caches, &part, inside, caches->cache->use, caches->cache->reason))
        return false;
    if (caches->cache->trim_stamp)
        spare_housekeeping(caches, inside);
    if (!caches->cache->is_public)
        note_shared(caches);
    if (caches->cache->private_part)
        cover_private_part(caches);
    return true;
}

static bool show_parts_of_cache(Caches *caches)
{
    Arena *arena = caches->view->arena;
    const char *patterns = caches->cache->parts;
    bool is_shown = false;
    for (const char *pattern; (pattern = next_word(arena, &patterns, ' '));) {
        AUTO_VEC Strings found = {0};
        pattern_expand(arena, caches->folder.real, pattern, &found);
        for (size_t i = 0; i < found.count && i < MAX_PARTS; i++)
            is_shown |= cache_show_part(caches, path_below(found.items[i], caches->folder.real));
        arena->failed |= found.failed;
    }
    return is_shown;
}

/*
 * Tools store a cache's path in what they build, so it keeps the one that they know. The links on
 * the way are not shown: if ~/.cache were one, it would lead to a read-only folder.
 */
static const char *place_inside(const Caches *caches, const char *named)
{
    const View *view = caches->view;
    if (path_within(named, view->home) && same(view->home, caches->home))
        return named;
    /* As in /usr/local/cargo, where the tool could not write beside the parts. */
    const Cache *cache = caches->cache;
    if (cache->parts && (caches->is_online || cache->use == USE_WRITES) &&
        view_shows(view, caches->folder.real) && !view_is_writable(view, caches->folder.real))
        return path_join(view->arena, path_join(view->arena, caches->home, cache->location.usual),
                         cache->location.below ?: "");
    return view_place(view, caches->folder.real);
}

/* The tool also writes beside the parts that are shown. */
static void make_room(const Caches *caches)
{
    View *view = caches->view;
    vec_each (rule, &view->rules)
        if (same(rule->target, caches->inside))
            return;
    if (!path_within(caches->inside, caches->home) && !view_shows(view, caches->folder.real))
        add_empty_folder(view, caches->inside, "room beside the host's cache");
}

/* Other projects' packages and build products must not leave on a command's own say. */
static bool must_withhold(const Caches *caches)
{
    View *view = caches->view;
    if (caches->cache->is_public || !caches->is_online)
        return false;
    if (caches->is_open)
        return true;
    const char *mark =
        planted_find(view->arena, view->state, caches->evidence, caches->cache->tool);
    if (mark)
        view_warn(view,
                  "%s is not shown with a network, since a sandbox brought %s into the project; "
                  "if that is right: rm %s",
                  view_quote(view, caches->folder.real), path_name(caches->evidence),
                  view_quote(view, mark));
    return mark;
}

static void add_cache(Caches *caches)
{
    View *view = caches->view;
    const Cache *cache = caches->cache;
    const char *named =
        (cache->locate ? cache->locate(caches) : NULL) ?: caches_locate(caches, &cache->location);
    if (!named || access(named, F_OK) < 0 || !(caches->evidence = tool_evidence(view, cache->tool)))
        return;
    if (!resolve_ordinary(view, named, &caches->folder) || !is_fit_to_show(view, &caches->folder) ||
        workspace_has_cache(caches))
        return;
    caches->is_withheld = must_withhold(caches);
    if (caches->is_withheld && !cache->needs_its_place)
        return;
    caches->inside = place_inside(caches, named);
    if (!(cache->show    ? cache->show(caches)
          : cache->parts ? show_parts_of_cache(caches)
                         : cache_show_part(caches, "")))
        return;
    make_room(caches);
    caches->tools_served |= cache->tool;
    if (cache->location.variable)
        view_set_variable(view, cache->location.variable, caches->inside);
    /* It links files out of its cache, and warns each time that it cannot across a mount. */
    if (cache->tool == TOOL_UV)
        view_set_variable(view, "UV_LINK_MODE", "copy");
}

/* `git status` runs Git LFS's clean filter, which stores a copy of each file that it is given. */
static void add_lfs_store(Caches *caches, const Mount *rule, const char *below)
{
    View *view = caches->view;
    Resolved store;
    if (resolve_below(view->arena, rule->source, below, &store) && store.link_count == 0 &&
        S_ISDIR(store.info.st_mode) && can_overlay(caches, &store))
        add_rule(caches, &store, path_join(view->arena, rule->target, below), USE_MOSTLY_READS,
                 "Git LFS writes here even to read");
}

static void add_lfs_stores(Caches *caches)
{
    const Mounts *rules = &caches->view->rules;
    for (size_t at = 0, count = rules->count; at < count; at++) {
        Mount rule = rules->items[at];
        if (rule.kind != MOUNT_READ || !(rule.flags & MOUNT_IS_FOLDER))
            continue;
        if (rule.origin == FROM_USER || rule.origin == FROM_GIT)
            add_lfs_store(caches, &rule, ".git/lfs");
        if (rule.origin == FROM_GIT || (rule.origin == FROM_USER && ends_with(rule.source, ".git")))
            add_lfs_store(caches, &rule, "lfs");
    }
}

/*
 * The files in a workspace's own workdir are all a sandbox's, so they call for nothing. And the
 * set-up steps that are kept from the workdir are kept from the caches too.
 */
static unsigned tools_to_serve(const View *view, const PlanContext *context)
{
    if (context->workdir || context->writable == WRITABLE_EMPTIED ||
        policy_flag(view->policy, OPT_PRIVATE_CACHES))
        return 0;
    return tools_suggested(view);
}

/* The host's network, or a rule for every name or for a large part of all addresses. */
static bool network_is_open(const Policy *policy)
{
    AUTO_RULES Rules rules = {0};
    Error ignored;
    if (network_is_host(policy) || rules_add_policy(&rules, policy, &ignored) < 0)
        return true;
    vec_each (rule, &rules.allow) {
        int prefix = rule->bits - (rule->bits >= IPV4_OFFSET_BITS ? IPV4_OFFSET_BITS : 0);
        if (rule->name ? !*rule->name : prefix < 8)
            return true;
    }
    return false;
}

static bool network_is_online(const Policy *policy)
{
    return network_is_host(policy) || network_allows_hosts(policy) || policy_flag(policy, OPT_ASK);
}

void caches_add(View *view, const PlanContext *context, const char *home)
{
    Caches caches = {view, context, home, network_is_online(view->policy)};
    unsigned tools = tools_to_serve(view, context);
    caches.is_open = tools && caches.is_online && network_is_open(view->policy);
    for (caches.cache = cache_table; tools && caches.cache->reason; caches.cache++)
        if (tools & caches.cache->tool && (caches.is_online || !caches.cache->needs_network))
            add_cache(&caches);
    add_lfs_stores(&caches);
    mirrors_add(&caches);
}

int caches_check_network(const Plan *plan, const Policy *wider, Error *err)
{
    if (!plan->shared_caches || !network_is_online(wider))
        return 0;
    bool is_open = network_is_open(wider);
    bool was_online = network_is_online(plan->policy);
    AUTO_ARENA Arena arena = {0};
    for (const SharedCache *cache = plan->shared_caches; cache; cache = cache->next)
        if (is_open ||
            (!was_online && planted_find(&arena, plan->state, cache->evidence, cache->tool)))
            return fail(err, "unenforceable",
                        "the sandbox reads %s, which it would not get with that network",
                        cache->folder);
    return 0;
}

bool caches_replace_variable(const View *view, const char *entry)
{
    for (const Cache *cache = cache_table; cache->reason; cache++) {
        const char *name = cache->location.variable;
        if (name && variable_matches(entry, name))
            vec_each (set, &view->variables)
                if (variable_matches(*set, name))
                    return true;
    }
    return false;
}

/* Returns whether an entry stays. `gone` is the last cache that the tool is to do without. */
static bool adapt_entry(const Plan *plan, Mount *mount, const char **gone)
{
    if (*gone && path_within(mount->target, *gone)) {
        mount->flags &= ~(unsigned)MOUNT_ON_HOST;
        if (mount->flags & MOUNT_GUARD || !mount_shows_host(mount))
            return false;
    }
    if (!(mount->flags & MOUNT_CACHE))
        return true;
    mount->flags &= ~(unsigned)(MOUNT_CACHE | MOUNT_KEEPS_TIMES);
    mount->layers = NULL;
    if (mount->flags & MOUNT_OR_READ_ONLY)
        return true;
    *gone = mount->target;
    mount->kind = MOUNT_TMPFS;
    mount->source = NULL;
    mount->mode = 0700;
    return !path_within(mount->target, plan->home) || mount->flags & MOUNT_ON_HOST;
}

void caches_drop_overlays(Plan *plan)
{
    const char *gone = NULL;
    size_t kept = 0;
    vec_each (mount, &plan->mounts)
        if (adapt_entry(plan, mount, &gone))
            plan->mounts.items[kept++] = *mount;
    plan->mounts.count = kept;
}
