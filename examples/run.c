/*
 * Runs its arguments in a fresh sandbox, with limits, and prints what they printed.
 *
 *     cc run.c $(pkg-config --cflags --libs hutch) -o run && ./run ls -l
 */
#include <stdio.h>

#include <hutch.h>

static void complain(const hutch_error *error)
{
    fprintf(stderr, "run: %s\n", hutch_error_message(error));
    if (hutch_error_fix(error))
        fprintf(stderr, "  fix: %s\n", hutch_error_fix(error));
}

static void print_stream(const hutch_result *result, hutch_stream stream, FILE *to)
{
    size_t size = 0;
    const char *bytes = hutch_result_output(result, stream, &size);
    fwrite(bytes, 1, size, to);
}

static int run(const hutch_policy *policy, const hutch_command *command)
{
    hutch_result *result = hutch_run(policy, command);
    if (!result)
        return 125;
    print_stream(result, HUTCH_STDOUT, stdout);
    print_stream(result, HUTCH_STDERR, stderr);
    if (hutch_result_error(result))
        complain(hutch_result_error(result));
    if (hutch_result_limit(result))
        fprintf(stderr, "run: stopped by the limit on %s\n", hutch_result_limit(result));
    int status = hutch_result_shell_status(result);
    hutch_result_free(result);
    return status;
}

int main(int argc, char **argv)
{
    static const char *const greeting[] = {"sh", "-c", "echo hello from $(uname -n)", NULL};
    hutch_policy *policy = hutch_policy_new();
    hutch_command *command = hutch_command_new(argc > 1 ? (const char *const *)argv + 1 : greeting);
    hutch_error *error = NULL;
    int status = 125;
    if (policy && command && hutch_policy_set(policy, "timeout", "60s", &error) == 0 &&
        hutch_policy_set(policy, "memory", "1G", &error) == 0)
        status = run(policy, command);
    else if (error)
        complain(error);
    hutch_error_free(error);
    hutch_command_free(command);
    hutch_policy_free(policy);
    return status;
}
