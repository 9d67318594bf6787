#include "cli/unseen.h"

#include "base/path.h"
#include "policy/explain.h"
#include "policy/resolve.h"

enum {
    MOST_WORDS = 64,
    MOST_NOTES = 3,
};

/* A link in the workdir may be the command's own, aimed at what it would like to be shown. */
static bool is_outside_workdir(Plan *plan, const char *path)
{
    Resolved found;
    if (!resolve_path(&plan->arena, path, &found))
        return false;
    for (size_t at = 0; plan->workdir && at < found.link_count; at++)
        if (path_within(found.links[at].path, plan->workdir))
            return false;
    return !plan->workdir ||
           !(path_within(found.real, plan->workdir) || path_within(plan->workdir, found.real));
}

static bool note_word(Plan *plan, const char *current, const char *word)
{
    if (word[0] == '-' && strchr(word, '='))
        word = strchr(word, '=') + 1;
    Error ignored;
    PathVerdict verdict;
    const char *path = path_join(&plan->arena, current, word);
    if (!strchr(word, '/') || !is_outside_workdir(plan, path) ||
        explain_path(plan, path, &verdict, &ignored) < 0 || verdict.readable ||
        !starts_with(verdict.fix ?: "", "--read "))
        return false;
    print_note("%s is not in the sandbox; to show it: %s", word, verdict.fix);
    return true;
}

void unseen_note(const Policy *policy, const char *const *command)
{
    Error ignored;
    AUTO_FREE char *current = getcwd(NULL, 0);
    CLEANUP(plan_release)
    Plan *plan = plan_compile(policy, &(PlanContext){.program = command[0]}, &ignored);
    int notes = 0;
    for (size_t at = 1; plan && current && at < MOST_WORDS && command[at]; at++)
        if (notes < MOST_NOTES)
            notes += note_word(plan, current, command[at]);
}
