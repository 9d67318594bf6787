/* The workdir and the user's path options, as rules and guards. */
#include "base/path.h"
#include "policy/compile.h"
#include "policy/look.h"
#include "policy/pattern.h"
#include "policy/profile/guard.h"
#include "policy/profile/home.h"

typedef struct {
    View *view;
    const Caller *caller;
    Mounts moved; /* the rules that show a host path at another place, sorted */
} Rules;

/* One value of one option. */
typedef struct {
    OptionId id;
    const Value *value;
    const char *words; /* as it would be typed */
} Given;

static Given describe(View *view, OptionId id, const Value *value)
{
    const char *words =
        arena_printf(view->arena, "%s %s", option_flag(id).text, view_quote(view, value->text));
    if (options[id].type == VALUE_PATH_PAIR)
        words = arena_printf(view->arena, "%s %s", words, view_quote(view, value->second));
    return (Given){id, value, words};
}

static void gather_writable(View *view, bool steered_too, Strings *out)
{
    static const OptionId writers[] = {OPT_WORKDIR, OPT_WRITE, OPT_MOUNT_RW, OPT_OVERLAY};
    Resolved path;
    for (size_t at = 0; at < COUNT(writers); at++)
        policy_each (value, view->policy, writers[at])
            if (resolve_path(view->arena, value->text, &path) &&
                (steered_too || !view_is_steered(view, &path)))
                vec_push(out, path.real);
}

/*
 * A rule that is reached through a link in a writable folder must not vouch for itself, so the
 * second round leaves such rules out.
 */
static void find_writable(View *view, const PlanContext *context)
{
    for (int round = 0; round < 2; round++) {
        Strings found = {0};
        gather_writable(view, round == 0, &found);
        if (view->workdir && !policy_has(view->policy, OPT_WORKDIR))
            vec_push(&found, view->workdir);
        if (context->home)
            vec_push(&found, context->home);
        if (context->extra)
            vec_each (rule, context->extra)
                if (rule->kind == MOUNT_WRITE)
                    vec_push(&found, rule->source);
        paths_keep_outermost(&found);
        found.failed |= view->writable.failed;
        vec_free(&view->writable);
        view->writable = found;
    }
}

/* Whether it lands in a protected path is checked later, once all the guards are known. */
static int check_steering(View *view, const Given *given, const Resolved *path, MountKind kind,
                          Error *err)
{
    for (size_t at = 0; at < path->link_count; at++) {
        if (!view_is_writable(view, path->links[at].path))
            continue;
        vec_push(&view->steered,
                 (Mount){.kind = kind, .source = path->real, .reason = given->words});
        if (view_is_writable(view, path->real))
            return 0;
        fail(err, "policy", "%s leads to %s through the link %s, which a sandbox could have made",
             given->words, view_quote(view, path->real), view_quote(view, path->links[at].path));
        return with_fix(err, "if that is the place you mean, name it: %s %s",
                        option_flag(given->id).text, view_quote(view, path->real));
    }
    return 0;
}

static int check_source(const Rules *rules, const Given *given, const Resolved *path,
                        MountKind kind, Error *err)
{
    View *view = rules->view;
    if (path->missing || (kind == MOUNT_OVERLAY && !S_ISDIR(path->info.st_mode))) {
        errno = path->missing ?: ENOTDIR;
        fail_errno_as(err, "policy", "use %s", given->words);
        return path->missing == ENOENT
                   ? with_fix(err, "create it first; hutch makes nothing on the host")
                   : -1;
    }
    if (path_within(path->real, rules->caller->state))
        return fail(err, "policy", "%s: no sandbox may see hutch's state folder", given->words);
    if (path_within(path->real, "/proc"))
        return fail(err, "policy", "%s: no sandbox may see the host's /proc; it has its own",
                    given->words);
    return check_steering(view, given, path, kind, err);
}

/* Replacing `a` by a link would change what a/../b means on the next run. */
static void pin_turning_points(View *view, const Given *given)
{
    const char *text = given->value->text;
    for (const char *at = text; (at = strstr(at, "/..")); at += 3) {
        Resolved folder;
        if ((at[3] == '/' || !at[3]) &&
            resolve_path(view->arena, arena_slice(view->arena, text, (size_t)(at - text)), &folder))
            view_guard(view, &folder, MOUNT_PIN, FROM_USER, given->words);
    }
}

/* The host's name for a path that is written as it appears below --workdir-at or a --mount. */
static const char *host_name_for(const Rules *rules, const char *text, const Mount **holder)
{
    Arena *arena = rules->view->arena;
    const char *clean = rules->moved.count ? path_clean(arena, text) : text;
    *holder = rules->moved.count ? mounts_holder_of_path(&rules->moved, clean) : NULL;
    return *holder ? path_move(arena, clean, (*holder)->target, (*holder)->source) : NULL;
}

static int add_layers(const Rules *rules, const Given *given, Mount *rule, Error *err)
{
    Resolved upper;
    resolve_path(rules->view->arena, given->value->second, &upper);
    rule->layers = upper.real;
    view_guard(rules->view, &upper, MOUNT_HIDE, FROM_GUARD, "an overlay's layers are never shown");
    if (!view_is_steered(rules->view, &upper))
        return 0;
    return fail(err, "policy",
                "%s: its upper is reached through a link that a sandbox could "
                "have made",
                given->words);
}

static int add_bind(const Rules *rules, const Given *given, MountKind kind, Error *err)
{
    View *view = rules->view;
    bool is_pair = options[given->id].type == VALUE_PATH_PAIR;
    Resolved path;
    const Mount *holder = NULL;
    const char *other_name = NULL;
    if (!resolve_path(view->arena, given->value->text, &path) && !is_pair &&
        (other_name = host_name_for(rules, given->value->text, &holder)))
        resolve_path(view->arena, other_name, &path);
    if (given->value->is_optional && (path.missing == ENOENT || path.missing == ENOTDIR))
        return 0;
    if (check_source(rules, given, &path, kind, err) < 0)
        return -1;

    bool is_device = S_ISCHR(path.info.st_mode) || S_ISBLK(path.info.st_mode);
    if (is_device && kind == MOUNT_READ) {
        fail(err, "policy", "%s: a device cannot be made read-only", given->words);
        return with_fix(err, "use %s to pass it as it is", is_pair ? "--mount-rw" : "--write");
    }
    const char *target = is_pair      ? path_clean(view->arena, given->value->second)
                         : other_name ? path_clean(view->arena, given->value->text)
                                      : view_place(view, path.real);
    if (same(target, "/") && !same(path.real, "/")) {
        fail(err, "policy", "%s: a folder cannot take the place of the root", given->words);
        return with_fix(err,
                        "make it an image, and run with --image NAME: hutch image import %s NAME",
                        view_quote(view, path.real));
    }
    Mount rule = view_bind(view, &path, is_device ? MOUNT_DEVICE : kind, FROM_USER, target);
    rule.reason = given->words;
    if (kind == MOUNT_OVERLAY && given->value->second && add_layers(rules, given, &rule, err) < 0)
        return -1;
    view_add(view, rule);
    if (!is_pair && !other_name)
        view_show_links(view, &path, FROM_USER, given->words);
    if (given->id == OPT_READ) {
        view_guard(view, &path, MOUNT_READ, FROM_USER, given->words);
        pin_turning_points(view, given);
    }
    return 0;
}

/* The guard covers each place where the host's path shows; the rule, the place that was named. */
static void hide_at(View *view, const Given *given, const Resolved *path, const char *target)
{
    view_guard(view, path, MOUNT_HIDE, FROM_USER, given->words);
    if (target)
        view_add(view, (Mount){.kind = MOUNT_HIDE,
                               .flags = path->missing                 ? MOUNT_ABSENT
                                        : S_ISDIR(path->info.st_mode) ? MOUNT_IS_FOLDER
                                                                      : 0,
                               .target = target,
                               .source = path->real,
                               .origin = FROM_USER,
                               .reason = given->words});
}

/* Guards alone, so that a rule which names one of the matches still shows it. */
static int hide_matches(View *view, const Given *given, const char *pattern, Error *err)
{
    AUTO_VEC Strings matches = {0};
    if (pattern_find(view, pattern, &matches, err) < 0)
        return with_context(err, "%s", given->words);
    if (matches.count == 0)
        view_warn(view, "%s matches nothing%s", given->words,
                  strstr(pattern, "**") ? "" : "; only **/ looks into subfolders");
    vec_each (match, &matches) {
        Resolved path;
        resolve_below(view->arena, path_parent(view->arena, *match), path_name(*match), &path);
        /* A virtual environment's cacert.pem may be a link to the system's certificates. */
        if (path.link_count == 0 ||
            !(view_is_system(view, path.real) || view_is_too_broad(view, path.real)))
            view_guard(view, &path, MOUNT_HIDE, FROM_USER, given->words);
    }
    return 0;
}

static void hide_path(const Rules *rules, const Given *given)
{
    View *view = rules->view;
    Resolved path;
    const Mount *holder;
    const char *other_name = host_name_for(rules, given->value->text, &holder);
    if (other_name) {
        resolve_path(view->arena, other_name, &path);
        hide_at(view, given, &path,
                path_within(path.real, holder->source)
                    ? path_move(view->arena, path.real, holder->source, holder->target)
                    : NULL);
    }
    if (resolve_path(view->arena, given->value->text, &path) || !other_name)
        hide_at(view, given, &path, other_name ? NULL : view_place(view, path.real));
    pin_turning_points(view, given);
}

static int add_hide(const Rules *rules, const Given *given, Error *err)
{
    View *view = rules->view;
    const Mount *holder;
    const char *host = host_name_for(rules, given->value->text, &holder) ?: given->value->text;
    bool in_workdir = view->workdir && path_within(host, view->workdir);
    Resolved literal;
    if (!path_has_wildcard(in_workdir ? path_below(host, view->workdir) : host) ||
        resolve_path(view->arena, host, &literal)) {
        hide_path(rules, given);
        return 0;
    }
    /* A file of that very name would turn the pattern off for the next run. */
    view_guard(view, &literal, MOUNT_HIDE, FROM_USER, given->words);
    pin_turning_points(view, given);
    return hide_matches(view, given, host, err);
}

static int add_tmpfs(const Rules *rules, const Given *given, Error *err)
{
    View *view = rules->view;
    const Value *value = given->value;
    const char *target = path_clean(view->arena, value->text);
    const Mount *holder;
    if (!host_name_for(rules, value->text, &holder)) {
        Resolved path;
        resolve_path(view->arena, value->text, &path);
        if (check_steering(view, given, &path, MOUNT_TMPFS, err) < 0)
            return -1;
        view_show_links(view, &path, FROM_USER, given->words);
        if (path.link_count > 0 && !path.missing)
            view_guard(view, &path, MOUNT_PIN, FROM_USER, given->words);
        pin_turning_points(view, given);
        target = view_place(view, path.real);
    }
    if (same(target, "/"))
        return fail(err, "policy", "%s: the root is always read-only", given->words);

    /* An image has many users. */
    bool is_shared =
        view->image || same(target, "/tmp") || same(target, "/var/tmp") || same(target, "/dev/shm");
    unsigned mode = value->mode >= 0 ? (unsigned)value->mode : is_shared ? 01777 : 0755;
    Mount rule = view_tmpfs(view, target, mode, FROM_USER);
    rule.size = value->number ?: rule.size;
    rule.reason = given->words;
    view_add(view, rule);
    return 0;
}

static int add_workdir(const Rules *rules, const PlanContext *context, Error *err)
{
    View *view = rules->view;
    MountKind kind = policy_flag(view->policy, OPT_COW) ? MOUNT_OVERLAY : MOUNT_WRITE;
    const char *named = policy_text(view->policy, OPT_WORKDIR);
    Resolved path = {.real = view->workdir, .info.st_mode = S_IFDIR};
    if (named) {
        Given given = describe(view, OPT_WORKDIR, &view->policy->values[OPT_WORKDIR].items[0]);
        resolve_path(view->arena, named, &path);
        if (check_source(rules, &given, &path, kind, err) < 0)
            return -1;
        if (same(view->workdir, view->workdir_at))
            view_show_links(view, &path, FROM_GIT, "the way to the workdir");
    }
    Mount rule = view_bind(view, &path, kind, FROM_WORKDIR, view->workdir_at);
    rule.reason = kind == MOUNT_OVERLAY ? "the workdir, with --cow" : "the workdir";
    if (!named && context->workdir)
        rule.flags |= MOUNT_OURS;
    view_add(view, rule);
    return 0;
}

static int add_option(const Rules *rules, OptionId id, MountKind kind, Error *err)
{
    policy_each (value, rules->view->policy, id) {
        Given given = describe(rules->view, id, value);
        int status = kind == MOUNT_HIDE    ? add_hide(rules, &given, err)
                     : kind == MOUNT_TMPFS ? add_tmpfs(rules, &given, err)
                                           : add_bind(rules, &given, kind, err);
        if (status < 0)
            return -1;
    }
    return 0;
}

static int add_all(Rules *rules, const PlanContext *context, Error *err)
{
    View *view = rules->view;
    if ((view->workdir && add_workdir(rules, context, err) < 0) ||
        add_option(rules, OPT_MOUNT, MOUNT_READ, err) < 0 ||
        add_option(rules, OPT_MOUNT_RW, MOUNT_WRITE, err) < 0)
        return -1;
    vec_each (rule, &view->rules)
        if (mount_has_source(rule) && !same(rule->source, rule->target))
            vec_push(&rules->moved, *rule);
    mounts_sort(&rules->moved);

    if (add_option(rules, OPT_READ, MOUNT_READ, err) < 0 ||
        add_option(rules, OPT_WRITE, MOUNT_WRITE, err) < 0 ||
        add_option(rules, OPT_OVERLAY, MOUNT_OVERLAY, err) < 0 ||
        add_option(rules, OPT_TMPFS, MOUNT_TMPFS, err) < 0 ||
        add_option(rules, OPT_HIDE, MOUNT_HIDE, err) < 0)
        return -1;
    return rules->moved.failed ? fail_memory(err) : 0;
}

/* The Plan outlives its context, so it takes copies. */
static void add_extra(View *view, Mount rule)
{
    const char **texts[] = {&rule.target, &rule.source, &rule.layers, &rule.reason};
    for (size_t at = 0; at < COUNT(texts); at++)
        *texts[at] = *texts[at] ? arena_copy(view->arena, *texts[at]) : NULL;
    rule.reason = rule.reason ?: "the workspace";
    rule.origin = FROM_WORKDIR;
    if (mount_has_source(&rule) && !view_is_system(view, rule.source))
        rule.flags |= MOUNT_AS_OWNER;
    view_add(view, rule);
}

int path_rules_add(View *view, const Caller *caller, const PlanContext *context, Error *err)
{
    find_writable(view, context);
    Rules rules = {view, caller};
    int status = add_all(&rules, context, err);
    vec_free(&rules.moved);

    if (context->extra)
        vec_each (rule, context->extra)
            add_extra(view, *rule);
    vec_each (file, &view->policy->files) {
        Resolved path;
        if (resolve_path(view->arena, *file, &path))
            view_guard(view, &path, MOUNT_READ, FROM_GUARD, "a policy file is read-only");
    }
    profiles_guard(view);
    if (view->policy->lacks_secret && !policy_has(view->policy, OPT_SECRET))
        view_warn(view, "the profile has found no key or login to use; log in to the agent outside "
                        "hutch, or export a key that `hutch profile show` names");
    return status < 0 ? -1 : home_add(view, caller, context, err);
}
