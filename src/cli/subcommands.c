#include "cli/subcommands.h"

#include "base/text.h"
#include "cli/completion/commands.h"
#include "cli/hints.h"

static const Subcommand *const first[] = {&run_subcommand, &monitor_subcommand, NULL};
static const Subcommand *const last[] = {&image_subcommand,
                                         &learn_subcommand,
                                         &serve_subcommand,
                                         &doctor_subcommand,
                                         &completion_subcommand,
                                         &complete_subcommand,
                                         NULL};

static const Subcommand *const *const areas[] = {
    first,
    workspace_subcommands,
    NULL, /* operation_subcommands(), which `run` and `exec` need not wait for */
    agent_subcommands,
    policy_subcommands,
    last,
};

const Subcommand *subcommand_at(size_t index)
{
    for (size_t area = 0; area < COUNT(areas); area++)
        for (const Subcommand *const *entry = areas[area] ?: operation_subcommands(); *entry;
             entry++)
            if (index-- == 0)
                return *entry;
    return NULL;
}

const Subcommand *subcommand_find(const char *name, Error *err)
{
    const Subcommand *entry;
    for (size_t i = 0; (entry = subcommand_at(i)); i++)
        if (same(entry->name, name))
            return entry;

    const char *nearest = NULL;
    size_t least = MIN(strlen(name), 3);
    for (size_t i = 0; (entry = subcommand_at(i)); i++) {
        size_t distance = text_distance(name, entry->name);
        if (entry->summary && distance < least) {
            least = distance;
            nearest = entry->name;
        }
    }
    fail(err, "usage", "there is no command `hutch %s`", name);
    if (starts_with(name, "--"))
        error_set_fix(err, "options follow the command, as in: hutch run --cow -- make test");
    else if (hint_for_habit(name))
        error_set_fix(err, "%s", hint_for_habit(name));
    else if (nearest)
        error_set_fix(err, "did you mean `hutch %s`?", nearest);
    else
        error_set_fix(err, "to run a program: hutch run -- PROGRAM; for the rest: hutch --help");
    return NULL;
}
