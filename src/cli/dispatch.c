/* Running a subcommand, here or in the program under libexec that implements it. */
#include "cli/arguments.h"
#include "cli/foreground.h"
#include "cli/subcommands.h"
#include "os/spawn.h"

int subcommand_print_help(const Subcommand *subcommand, Error *err)
{
    AUTO_BUF Buf text = {0};
    return help_add(&text, subcommand, err) < 0 ? -1 : print_text(&text, err);
}

int subcommand_run(const Subcommand *subcommand, char **argv, Error *err)
{
    CLEANUP(arguments_free) Arguments arguments;
    int parsed = arguments_parse(subcommand, argv, &arguments, err);
    if (parsed > 0)
        return subcommand_print_help(subcommand, err);
    if (parsed < 0)
        return subcommand->takes_command ? foreground_refuse(&arguments, err) : -1;
    return subcommand->run(&arguments, err);
}

int subcommand_pass_on(const char *program, const Arguments *arguments, Error *err)
{
    const char *path = program_path(program, err);
    if (!path)
        return -1;
    AUTO_VEC Strings argv = {0};
    vec_push(&argv, path);
    for (const char *const *word = arguments->command; *word; word++)
        vec_push(&argv, *word);
    if (!vec_push(&argv, NULL))
        return fail_memory(err);
    execv(path, (char *const *)argv.items);
    return fail_errno(err, "start %s", path);
}
