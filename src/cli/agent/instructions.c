#include "tools/context/instructions.h"

#include "cli/agent/agent.h"

static int run(const Arguments *arguments, Error *err)
{
    AUTO_SANDBOX Sandbox *workspace = workspace_open(arguments->words.items[0], NULL, 0, err);
    if (!workspace)
        return -1;
    const char *path = arguments_value(arguments, "template");
    AUTO_BUF Buf template = {0};
    if (path && (context_check_source_for(workspace, path, err) < 0 ||
                 read_template(path, &template, err) < 0))
        return -1;
    AUTO_BUF Buf text = {0};
    if (instructions_add(&text, workspace, path ? buf_text(&template) : NULL, err) < 0)
        return -1;
    return print_text(&text, err);
}

const Subcommand instructions_subcommand = {
    .name = "instructions",
    .usage = "NAME [--template FILE]",
    .summary = "print what a model should be told about a workspace",
    .details = "A template may have {{workdir}}, {{home}}, {{layout}}, {{network}}, {{limits}},\n"
               "{{skills}}, {{offloaded}}, {{skills_dir}}, {{sessions_dir}} and {{data_dir}}.",
    .example = "hutch instructions dev",
    .flags = (const Flag[]){{"template", "FILE", "use this text instead of the default"}, {0}},
    .min_words = 1,
    .max_words = 1,
    .run = run,
};
