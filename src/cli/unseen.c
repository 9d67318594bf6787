#include "cli/unseen.h"

#include "base/path.h"
#include "policy/explain.h"
#include "policy/resolve.h"

enum {
    MOST_WORDS = 64,
    MOST_NOTES = 3,
};

static bool may_be_planted(const Plan *plan, const char *link)
{
    vec_each (mount, &plan->mounts)
        if (mount->kind == MOUNT_WRITE && path_within(link, mount->source))
            return true;
    return path_within(link, plan->workdir);
}

/* A command could plant a link to a secret, so that the hint would suggest showing it. */
static bool is_outside_workdir(const Plan *plan, const Resolved *path)
{
    for (size_t at = 0; at < path->link_count; at++)
        if (may_be_planted(plan, path->links[at].path))
            return false;
    return !path_within(path->real, plan->workdir);
}

static bool note_absent(Plan *plan, const char *word, const Resolved *path)
{
    Error ignored;
    PathVerdict verdict;
    if (path->missing || path_within(plan->workdir, path->real) ||
        explain_path(plan, path->real, &verdict, &ignored) < 0 || verdict.readable ||
        !starts_with(verdict.fix ?: "", "--read "))
        return false;
    print_note("%s is not in the sandbox; to show it: %s", word, verdict.fix);
    return true;
}

/* The word, or the value of a --flag=VALUE, if that may be a path out of the current folder. */
static const char *path_in(const char *word)
{
    if (word[0] == '-' && strchr(word, '='))
        word = strchr(word, '=') + 1;
    return word[0] == '/' || starts_with(word, "../") ? word : NULL;
}

static void note_words(Plan *plan, const char *const *words)
{
    int notes = 0;
    for (size_t at = 0; at < MOST_WORDS && words[at] && notes < MOST_NOTES; at++) {
        const char *word = path_in(words[at]);
        Resolved path;
        if (!word)
            continue;
        resolve_path(&plan->arena, path_join(&plan->arena, plan->workdir, word), &path);
        if (is_outside_workdir(plan, &path))
            notes += note_absent(plan, word, &path);
    }
}

void unseen_note(const Policy *policy, const char *const *command, bool failed)
{
    if (!failed)
        return;
    bool has_path = false;
    for (size_t at = 1; command[at] && !has_path; at++)
        has_path = path_in(command[at]);
    Error ignored;
    CLEANUP(plan_release)
    Plan *plan =
        has_path ? plan_compile(policy, &(PlanContext){.program = command[0]}, &ignored) : NULL;
    /* If the workdir is at another path inside, the command's paths are not the host's. */
    if (plan && plan->workdir && same(plan->workdir, plan->workdir_at))
        note_words(plan, command + 1);
}
