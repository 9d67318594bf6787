#include "cli/agent/agent.h"
#include "tools/context/skills.h"

static int print_skills(const json_t *skills, Error *err)
{
    int width = 0;
    for (size_t index = 0; index < json_array_size(skills); index++)
        width = MAX(width, (int)strlen(json_get_text(json_array_get(skills, index), "name")));
    AUTO_BUF Buf text = {0};
    for (size_t index = 0; index < json_array_size(skills); index++) {
        const json_t *skill = json_array_get(skills, index);
        const char *problem = json_get_text(json_object_get(skill, "error"), "message");
        buf_printf(&text, "%-*s  %s", width, json_get_text(skill, "name"),
                   problem ? "error: " : "");
        skill_add_summary(&text, problem ?: json_get_text(skill, "description"));
        buf_putc(&text, '\n');
    }
    return print_text(&text, err);
}

static int list(Sandbox *workspace, const Strings *operands UNUSED, const Arguments *arguments,
                Error *err)
{
    Context context;
    if (context_of_client(workspace, &context, err) < 0)
        return -1;
    AUTO_JSON json_t *skills = skills_list(&context, err);
    if (!skills)
        return -1;
    return arguments_has(arguments, "json") ? print_json(skills, err) : print_skills(skills, err);
}

static int add_each(Sandbox *workspace, const Strings *folders, const Arguments *arguments,
                    Error *err)
{
    Context context;
    if (context_of_client(workspace, &context, err) < 0)
        return -1;
    vec_each (folder, folders) {
        if (context_check_source_for(workspace, *folder, err) < 0)
            return -1;
        AUTO_JSON json_t *added =
            skills_add(&context, *folder, arguments_has(arguments, "replace"), err);
        if (!added)
            return -1;
    }
    return 0;
}

static int remove_each(Sandbox *workspace, const Strings *names, const Arguments *arguments UNUSED,
                       Error *err)
{
    Context context;
    if (context_of_client(workspace, &context, err) < 0)
        return -1;
    vec_each (name, names)
        if (skills_remove(&context, *name, err) < 0)
            return -1;
    return 0;
}

static const Verb verbs[] = {
    {"ls", "[--json]", 0, 0, " json ", list},
    {"add", "DIR... [--replace]", 1, SIZE_MAX, " replace ", add_each},
    {"rm", "SKILL...", 1, SIZE_MAX, "", remove_each},
    {0},
};

static int run(const Arguments *arguments, Error *err)
{
    return verb_run("skill", verbs, arguments, err);
}

const Subcommand skill_subcommand = {
    .name = "skill",
    .usage = "ls|add|rm NAME ...",
    .summary = "manage a workspace's skills",
    .details = "  ls NAME            list them\n"
               "  add NAME DIR...    copy in folders that have a SKILL.md\n"
               "  rm NAME SKILL...   remove them",
    .example = "hutch skill add dev ./skills/pdf-forms",
    .flags =
        (const Flag[]){
            {"json", NULL, "ls: print JSON"},
            {"replace", NULL, "add: replace a skill of the same name"},
            {0},
        },
    .min_words = 1,
    .max_words = -1,
    .run = run,
};
