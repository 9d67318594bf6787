#include "cli/git_note.h"

#include "base/path.h"
#include "policy/plan.h"
#include "sandbox/result.h"

enum {
    MOST_WORDS = 8
};

static const struct {
    const char *program;
    const char *verb;
    const char *words[MOST_WORDS]; /* one of these must follow, if there are any */
} writers[] = {
    {"git", "remote", {"add", "rename", "remove", "rm", "set-url", "set-branches"}},
    {"git", "submodule", {"add", "init", "--init", "deinit", "sync"}},
    {"git", "branch", {"-u", "--set-upstream-to", "--unset-upstream", "-t", "--track", "-m", "-M"}},
    {"git", "checkout", {"-t", "--track"}},
    {"git", "switch", {"-t", "--track"}},
    {"git", "push", {"-u", "--set-upstream"}},
    {"git", "config", {"--unset", "--unset-all", "--remove-section", "-e", "--edit"}},
    {"git", "lfs", {"install"}},
    {"git", "sparse-checkout", {"init", "set"}},
    {"pre-commit", "install"},
    {"lefthook", "install"},
};

static bool has_word(const char *const *words, const char *wanted)
{
    for (; *words; words++)
        if (starts_with(*words, wanted) && strcspn(*words, "=") == strlen(wanted))
            return true;
    return false;
}

/* `git config NAME VALUE`. With --global it writes to the private home, which works. */
static bool sets_a_value(const char *const *words)
{
    size_t operands = 0;
    for (; *words; words++) {
        if (**words == '-' && !same(*words, "--local") && !same(*words, "--add"))
            return false;
        operands += **words != '-' && !same(*words, "get");
    }
    return operands >= 2;
}

static bool is_writer(const char *const *command)
{
    const char *program = path_name(command[0]);
    for (size_t i = 0; command[1] && i < COUNT(writers); i++) {
        if (!same(program, writers[i].program) || !same(command[1], writers[i].verb))
            continue;
        for (const char *const *word = writers[i].words; *word; word++)
            if (has_word(command + 2, *word))
                return !has_word(command + 2, "--global");
        return !writers[i].words[0] || (same(command[1], "config") && sets_a_value(command + 2));
    }
    return false;
}

/* The status tells little: `git checkout --track` complains, and exits with 0. */
bool git_note_is_due(const Arguments *arguments, int status)
{
    return status != EXIT_REFUSED && is_writer(arguments->command) &&
           !arguments_has(arguments, "json") && isatty(STDERR_FILENO);
}

void git_note_print(const Policy *policy)
{
    Error ignored;
    CLEANUP(plan_release) Plan *plan = plan_compile(policy, &(PlanContext){0}, &ignored);
    if (plan && plan_guards_git(plan))
        print_note("git's configuration and hooks are read-only inside, because the host's git "
                   "runs what they name; change them outside, or allow it: --allow-git-config");
}
