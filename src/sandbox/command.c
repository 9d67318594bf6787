#include "sandbox/command.h"

#include "sandbox/terminal.h"

Command *command_new(const char *const *argv)
{
    Command *command = malloc(sizeof *command);
    if (!command)
        return NULL;
    *command = (Command){.options = policy_new(), .fds = {-1, -1, -1}, .extra_fd = -1};
    for (size_t i = 0; argv && argv[i]; i++)
        vec_push(&command->argv, arena_copy(&command->arena, argv[i]));
    if (command->options && !command->argv.failed && !command->arena.failed)
        return command;
    command_free(command);
    return NULL;
}

void command_free(Command *command)
{
    if (!command)
        return;
    policy_free(command->options);
    vec_free(&command->argv);
    buf_free(&command->input);
    arena_free(&command->arena);
    free(command);
}

int command_set(Command *command, const char *name, const char *value, Error *err)
{
    if (same(name, "cwd")) {
        if (!value || !*value)
            return fail(err, "usage", "cwd needs a folder, and not an empty string");
        command->cwd = arena_copy(&command->arena, value);
        return command->arena.failed ? fail_memory(err) : 0;
    }
    if (same(name, "terminal"))
        return window_parse(value ?: "true", &command->window, err);
    int id = option_find(name, false, err);
    if (id < 0)
        return -1;
    if (!(options[id].traits & OPTION_PER_CALL)) {
        fail(err, "policy", "%s holds for a whole sandbox, and not for one command", name);
        return with_fix(err, "set it in the policy");
    }
    return policy_add(command->options, (OptionId)id, value, NULL, NULL, err);
}

int command_assign(Command *command, const char *variable, Error *err)
{
    if (!strchr(variable, '='))
        return fail(err, "protocol", "the variable \"%.60s\" came without a value", variable);
    return command_set(command, "env", variable, err);
}
