/* The verdict on one path: what a command could do with it, why, and which flag would change it. */

#include "base/path.h"
#include "base/text.h"
#include "policy/explain.h"
#include "policy/look.h"
#include "policy/resolve.h"

typedef struct {
    Plan *plan;
    Arena *arena;
    Sight sight;
    Resolved host; /* what the path means outside */
    PathVerdict *verdict;
} Question;

static const char *quoted(Arena *arena, const char *path)
{
    AUTO_BUF Buf text = {0};
    text_add_quoted(&text, path);
    arena->failed |= text.failed;
    return arena_copy(arena, buf_text(&text));
}

/* The flag that gives access to a host path, unless no flag can. */
static const char *grant(const Question *question, const char *flag, const char *real)
{
    if (path_within(real, question->plan->state) || path_within(real, "/proc"))
        return NULL;
    return arena_printf(question->arena, "%s %s", flag, quoted(question->arena, real));
}

/* A rule of the user's at this very place would contradict the new one. */
static const char *in_place_of_holder(const Question *question, const char *fix)
{
    const Mount *holder = question->sight.holder;
    if (!fix || !holder || holder->origin != FROM_USER ||
        !same(holder->target, question->sight.path))
        return fix;
    return arena_printf(question->arena, "replace %s by %s", holder->reason, fix);
}

/* The host's path for it or, if that is missing, for the nearest folder that exists. */
static const char *nearest_existing(const Question *question)
{
    const char *host = question->sight.host;
    while (access(host, F_OK) < 0 && !same(host, question->sight.holder->source))
        host = path_parent(question->arena, host);
    return host;
}

static const char *fix_for_writing(const Question *question)
{
    const Mount *holder = question->sight.holder;
    if (holder->origin == FROM_GUARD && strstr(holder->target, "/.git/") &&
        !policy_flag(question->plan->policy, OPT_ALLOW_GIT_CONFIG))
        return "--allow-git-config";

    /* A flag cannot name what is missing. */
    const char *host = nearest_existing(question);
    const char *inside = path_move(question->arena, host, holder->source, holder->target);
    const Plan *plan = question->plan;
    bool in_place = same(inside, host) || (plan->workdir && path_within(host, plan->workdir));
    const char *fix =
        in_place ? grant(question, "--write", host)
                 : arena_printf(question->arena, "--mount-rw %s %s", quoted(question->arena, host),
                                quoted(question->arena, inside));
    if (holder->origin != FROM_USER || !same(host, holder->source) || !fix)
        return fix;
    return arena_printf(question->arena, "replace %s by %s", holder->reason, fix);
}

static void judge_shown(const Question *question)
{
    const Sight *sight = &question->sight;
    const Mount *holder = sight->holder;
    PathVerdict *verdict = question->verdict;
    bool exists = sight->kind == SIGHT_FOUND;
    const char *host = exists ? sight->host : nearest_existing(question);

    bool may_write = sight->kind != SIGHT_BARRED && look_permits(holder, host, &sight->info, W_OK);
    verdict->readable = exists && look_permits(holder, host, &sight->info, R_OK);
    verdict->writable =
        may_write && (mount_is_writable(holder) || holder->flags & (MOUNT_HELD | MOUNT_CACHE));
    if (sight->kind == SIGHT_BARRED)
        verdict->reason = "the way to it cannot be passed";
    else if (!exists)
        verdict->reason = arena_printf(question->arena, "%s; it does not exist", holder->reason);
    else if (!verdict->readable || (mount_is_writable(holder) && !may_write))
        verdict->reason =
            arena_printf(question->arena, "%s; its permissions forbid more", holder->reason);
    if (holder->flags & MOUNT_HELD)
        verdict->reason = arena_printf(question->arena, "held for review: %s", verdict->reason);
    if (holder->flags & MOUNT_CACHE)
        verdict->reason =
            arena_printf(question->arena, "%s; changes stay in the sandbox", verdict->reason);
    if (sight->kind != SIGHT_BARRED && !mount_is_writable(holder) && (verdict->readable || !exists))
        verdict->fix = fix_for_writing(question);
}

static void judge_unseen(const Question *question)
{
    const Sight *sight = &question->sight;
    const Mount *holder = sight->holder;
    PathVerdict *verdict = question->verdict;
    bool is_hidden = holder && holder->kind == MOUNT_HIDE;
    if (is_hidden)
        verdict->reason = arena_printf(question->arena, "hidden: %s", holder->reason);
    else if (sight->kind == SIGHT_PASSAGE)
        verdict->reason = "not shown: it only holds the way to deeper entries";
    else if (question->host.missing)
        verdict->reason = "no rule shows it, and the host does not have it";
    else if (holder)
        verdict->reason = arena_printf(question->arena, "not shown: %s covers it", holder->reason);
    else
        verdict->reason = "no rule shows it";

    if (path_within(question->host.real, question->plan->state))
        verdict->reason = "hidden: no sandbox sees hutch's own state";
    if (is_hidden && holder->origin == FROM_USER && same(holder->target, sight->path))
        verdict->fix = arena_printf(question->arena, "remove %s", holder->reason);
    else if (!question->host.missing)
        verdict->fix =
            in_place_of_holder(question, grant(question,
                                               S_ISCHR(question->host.info.st_mode) ||
                                                       S_ISBLK(question->host.info.st_mode)
                                                   ? "--write"
                                                   : "--read",
                                               question->host.real));
}

/* For what is not the host's. Returns false if the path is not there. */
static bool judge_own(const Question *question)
{
    const Sight *sight = &question->sight;
    const Mount *holder = sight->holder;
    PathVerdict *verdict = question->verdict;
    bool found = sight->kind == SIGHT_FOUND;
    if (holder->kind == MOUNT_IMAGE) {
        verdict->readable = verdict->writable = true;
        verdict->reason =
            arena_printf(question->arena, "%s; nothing in it reaches the host", holder->reason);
        return true;
    }
    if (holder->kind == MOUNT_TMPFS) {
        /* A new file of the same name would not be the one that was asked about. */
        if (!found && (!question->host.missing || sight->kind == SIGHT_BARRED))
            return false;
        verdict->readable = sight->kind != SIGHT_NOTHING && holder->mode & S_IRUSR;
        verdict->writable = holder->mode & S_IWUSR;
        verdict->reason =
            arena_printf(question->arena, "%s; nothing in it reaches the host", holder->reason);
        return true;
    }
    if (!found || holder->kind == MOUNT_HIDE)
        return false;
    verdict->readable = true;
    verdict->writable = holder->kind == MOUNT_DEVICE;
    return true;
}

int explain_path(Plan *plan, const char *subject, PathVerdict *out, Error *err)
{
    Value parsed;
    if (policy_parse_value(plan->policy, OPT_READ, subject, NULL, NULL, &parsed, err) < 0)
        return -1;
    Question question = {plan, &plan->arena, .verdict = out};
    const char *path = parsed.text;
    *out = (PathVerdict){.path = strstr(path, "/..") ? path : path_clean(&plan->arena, path)};
    resolve_path(&plan->arena, path, &question.host);
    if (plan->workdir && path_within(path, plan->workdir))
        path = path_move(&plan->arena, path, plan->workdir, plan->workdir_at);
    look_inside(&plan->arena, &plan->mounts, path, &question.sight);

    const Mount *holder = question.sight.holder;
    out->reason = holder ? holder->reason : NULL;
    if (holder && question.sight.host && question.sight.kind != SIGHT_PASSAGE)
        judge_shown(&question);
    else if (!holder || !judge_own(&question))
        judge_unseen(&question);
    return plan->arena.failed ? fail_memory(err) : 0;
}
