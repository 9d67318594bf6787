#include "check.h"

#include <dlfcn.h>
#include <pthread.h>
#include <unistd.h>

void give_up(const char *file, int line, const char *what)
{
    fprintf(stderr, "%s:%d: failed: %s\n", file, line, what);
    _exit(1);
}

hutch_command *shell(const char *script)
{
    hutch_command *command = hutch_command_new((const char *[]){"sh", "-c", script, NULL});
    CHECK(command);
    return command;
}

hutch_process *start_shell(const char *script)
{
    hutch_command *command = shell(script);
    hutch_command_keep_input_open(command);
    hutch_process *process = hutch_spawn(NULL, command, NULL);
    hutch_command_free(command);
    CHECK(process);
    char byte;
    hutch_stream stream;
    CHECK(hutch_process_read(process, &stream, &byte, 1, -1) == 1);
    return process;
}

hutch_result *run_shell(const hutch_policy *policy, const char *script)
{
    hutch_command *command = shell(script);
    hutch_result *result = hutch_run(policy, command);
    hutch_command_free(command);
    return result;
}

void expect(const hutch_result *result, const char *status, const char *output)
{
    CHECK(result);
    if (strcmp(hutch_result_status(result), status) != 0 ||
        strcmp(hutch_result_output(result, HUTCH_STDOUT, NULL), output) != 0) {
        fprintf(stderr, "wanted %s with \"%s\", got %s\n", status, output,
                hutch_result_json(result));
        _exit(1);
    }
}

void expect_once(hutch_result *result, const char *status, const char *output)
{
    expect(result, status, output);
    hutch_result_free(result);
}

void in_threads(int count, void *(*work)(void *), void *argument)
{
    pthread_t threads[16];
    CHECK(count <= 16);
    for (int i = 0; i < count; i++)
        CHECK(pthread_create(&threads[i], NULL, work, argument) == 0);
    for (int i = 0; i < count; i++)
        CHECK(pthread_join(threads[i], NULL) == 0);
}

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    void (*run_case)(void) = (void (*)(void))dlsym(RTLD_DEFAULT, argv[1]);
    CHECK(run_case);
    run_case();
    /* Shows that the library did not exit in our place. */
    puts("passed");
    return 0;
}
