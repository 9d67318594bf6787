/* Measures what Python's own time would blur. Run by bench_workspace.py. */
#include <hutch.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>

static const char *const true_argv[] = {"/bin/true", NULL};

static void insist(int condition, const char *what)
{
    if (condition)
        return;
    fprintf(stderr, "failed: %s\n", what);
    exit(1);
}

static double now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static double time_exec(hutch_sandbox *box, const hutch_command *command)
{
    double start = now_ms();
    hutch_result *result = hutch_exec(box, command);
    if (!result || hutch_result_exit_code(result) != 0)
        insist(0, result ? hutch_result_json(result) : "no result");
    hutch_result_free(result);
    return now_ms() - start;
}

static double time_spawn(char **environment)
{
    double start = now_ms();
    pid_t pid;
    int status = -1;
    insist(posix_spawn(&pid, true_argv[0], NULL, NULL, (char **)true_argv, environment) == 0 &&
               waitpid(pid, &status, 0) == pid && status == 0,
           "spawn");
    return now_ms() - start;
}

/* Prints the milliseconds of an exec and of a bare spawn on each line, taking turns to go first. */
static void compare(const char *name, long rounds, const hutch_command *command, char **environment)
{
    hutch_sandbox *box = hutch_workspace_open(name, NULL, 0, NULL);
    insist(box != NULL, "open");
    for (long round = 0; round < rounds; round++) {
        double bare = round % 2 ? time_spawn(environment) : 0;
        double ours = time_exec(box, command);
        printf("%f %f\n", ours, round % 2 ? bare : time_spawn(environment));
    }
    hutch_close(box);
}

/* For each number on stdin, does so many execs and says so. */
static void soak(const char *name, const hutch_command *command)
{
    hutch_sandbox *box = hutch_workspace_open(name, NULL, 0, NULL);
    insist(box != NULL, "open");
    for (char line[32]; fgets(line, sizeof line, stdin); fflush(stdout)) {
        for (long count = strtol(line, NULL, 10); count > 0; count--)
            time_exec(box, command);
        puts("done");
    }
    hutch_close(box);
}

/* Prints how many workspaces were open at once, and each ran a command then. */
static void crowd(long wanted, const hutch_command *command)
{
    hutch_sandbox **boxes = calloc((size_t)wanted, sizeof *boxes);
    insist(boxes != NULL, "allocate");
    hutch_error *error = NULL;
    long count = 0;
    while (count < wanted && (boxes[count] = hutch_open(NULL, &error)))
        count++;
    if (error)
        fprintf(stderr, "%s\n", hutch_error_message(error));
    for (long i = 0; i < count; i++)
        time_exec(boxes[i], command);
    printf("%ld\n", count);
    for (long i = 0; i < count; i++)
        hutch_close(boxes[i]);
    free(boxes);
}

int main(int argc, char **argv, char **environment)
{
    hutch_command *command = hutch_command_new(true_argv);
    if (argc == 4 && strcmp(argv[1], "compare") == 0)
        compare(argv[2], strtol(argv[3], NULL, 10), command, environment);
    else if (argc == 3 && strcmp(argv[1], "soak") == 0)
        soak(argv[2], command);
    else if (argc == 3 && strcmp(argv[1], "crowd") == 0)
        crowd(strtol(argv[2], NULL, 10), command);
    else
        insist(0, "usage: compare NAME ROUNDS | soak NAME | crowd COUNT");
    hutch_command_free(command);
    return 0;
}
