/*
 * caller run|open POLICY COMMAND..., or caller job POLICY REQUEST: one launch through the library,
 * between the signals that inject.c waits for. It prints the Result or the job's reply, and then
 * whatever the library has left behind.
 *
 * caller exec PROGRAM ARGUMENT...: the same surroundings for the command, which takes its place.
 */
#include <errno.h>
#include <fcntl.h>
#include <hutch.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/shm.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    MOST_FDS = 64,
    SEGMENT_KEY = 1, /* the witness looks for it */
};

static int count_descriptors(void)
{
    int count = 0;
    for (int fd = 0; fd < MOST_FDS; fd++)
        count += fcntl(fd, F_GETFD) >= 0;
    return count;
}

static hutch_result *run_in_workspace(const hutch_policy *policy, const hutch_command *command)
{
    hutch_sandbox *sandbox = hutch_open(policy, NULL);
    hutch_result *result = sandbox ? hutch_exec(sandbox, command) : NULL;
    hutch_close(sandbox);
    return result;
}

static char *run_job(const hutch_policy *policy, const char *request)
{
    hutch_runner *runner = hutch_runner_new(policy, NULL);
    char *reply = runner ? hutch_run_code(runner, request, NULL, NULL) : NULL;
    hutch_runner_free(runner);
    return reply;
}

static int become(char **argv)
{
    /* The standard input carries the orders for inject.c. */
    if (!freopen("/dev/null", "r", stdin))
        return 2;
    raise(SIGUSR1);
    execv(argv[0], argv);
    perror("hutch: execv");
    return 125;
}

int main(int argc, char **argv)
{
    /* The descriptor is one that an application has carelessly left open for its children. */
    if (argc < 4 || shmget(SEGMENT_KEY, 1, IPC_CREAT | 0666) < 0 ||
        fcntl(2, F_DUPFD, MOST_FDS / 2) < 0)
        return 2;
    if (strcmp(argv[1], "exec") == 0)
        return become(argv + 2);

    hutch_policy *policy = hutch_policy_new();
    if (hutch_policy_add_json(policy, argv[2], NULL) < 0)
        return 2;
    hutch_command *command = hutch_command_new((const char *const *)argv + 3);
    int descriptors = count_descriptors();

    raise(SIGUSR1);
    char *reply = NULL;
    hutch_result *result = NULL;
    if (strcmp(argv[1], "job") == 0)
        reply = run_job(policy, argv[3]);
    else
        result = (strcmp(argv[1], "run") ? run_in_workspace : hutch_run)(policy, command);
    raise(SIGUSR2);

    if (result || reply)
        puts(reply ?: hutch_result_json(result));
    if (count_descriptors() != descriptors)
        puts("left a descriptor");
    if (waitpid(-1, NULL, WNOHANG | __WALL) != -1 || errno != ECHILD)
        puts("left a zombie");
    return 0;
}
