#include "cli/hints.h"
#include "cli/workspace/commands.h"
#include "workspace/request.h"

/* A running workspace whose packages are broken is stopped, so that its start repairs them. */
static int stop_if_broken(Sandbox *workspace, const Store *store, Error *err)
{
    AUTO_JSON json_t *works =
        workspace_ask(workspace, &(Question){"verify", .if_running = true}, err);
    return json_is_false(works) ? workspace_stop(store, err) : 0;
}

/* Nothing has ever run in it. */
static bool is_untouched(const Store *store)
{
    Error ignored;
    AUTO_JSON json_t *setup = section_read(store, "setup", &ignored);
    return setup && json_object_size(setup) == 0;
}

/* `hutch run` has taught a person to expect the current folder. */
static void note_private_workdir(const Policy *policy)
{
    if (isatty(STDERR_FILENO) && !policy_has(policy, OPT_WORKDIR) && !policy_flag(policy, OPT_COW))
        print_note("its workdir is a new, empty folder; --workdir . would have given it this one");
}

static int run_create(const Arguments *arguments, Error *err)
{
    const char *name = arguments->words.items[0];
    bool update = arguments_has(arguments, "update");
    bool keep_policy = update && arguments->policy->total == 0;
    policy_each (rule, arguments->policy, OPT_SETUP_ALLOW_HOST)
        hint_localhost(rule->text);
    AUTO_STORE Store *earlier = store_open(NULL, name, err);
    AUTO_SANDBOX Sandbox *workspace =
        workspace_open(name, keep_policy ? NULL : arguments->policy,
                       HUTCH_CREATE | (update ? HUTCH_UPDATE : 0), err);
    AUTO_STORE Store *store = workspace ? workspace_store(workspace, err) : NULL;
    if (!store || (earlier && stop_if_broken(workspace, store, err) < 0))
        return -1;
    if (start_in_view(workspace, err) == 0) {
        if (!earlier)
            note_private_workdir(arguments->policy);
        return 0;
    }
    /* After a failed step it stays, with its log and what the steps before have done. */
    Error ignored;
    if (!earlier && !same(err->code, "setup") && !same(err->code, "stopped") && is_untouched(store))
        workspace_remove(store, &ignored);
    return -1;
}

static bool skips_default_profile(const Arguments *arguments)
{
    return arguments_has(arguments, "update") &&
           workspace_keeps_policy(arguments->words.items[0], arguments->policy);
}

static const Flag flags[] = {
    {"update", NULL, "replace the policy; options without its --workdir, or only ports, are added"},
    {0},
};

const Subcommand create_subcommand = {
    .name = "create",
    .usage = "NAME [POLICY] [--update]",
    .summary = "make a workspace: a sandbox that stays open between commands",
    .details =
        "Without --workdir it has a private folder at /workspace. Creating it again with the "
        "same policy changes nothing, and with other set-up steps runs those. --update also "
        "takes the present environment, and accepts mount sources that were replaced.",
    .example = "hutch create chat-42 --workdir . --memory 2G",
    .flags = flags,
    .policy = TAKES_WHOLE_POLICY,
    .min_words = 1,
    .max_words = 1,
    .skips_default_profile = skips_default_profile,
    .run = run_create,
};
