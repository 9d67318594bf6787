/* The library is a good guest in its caller's process. */
#include "check.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

/* All that the library must leave as it found it. */
typedef struct {
    int descriptors;
    int inheritable;
    int threads;
    void (*handlers[32])(int);
    int blocked[32];
    mode_t mask;
    char cwd[4096];
} State;

static int count_entries(const char *path)
{
    DIR *listing = opendir(path);
    CHECK(listing);
    int count = 0;
    while (readdir(listing))
        count++;
    closedir(listing);
    return count;
}

static void take_state(State *state)
{
    memset(state, 0, sizeof *state);
    state->descriptors = count_entries("/proc/self/fd");
    state->threads = count_entries("/proc/self/task");
    for (int fd = 0; fd < 200; fd++)
        state->inheritable += fcntl(fd, F_GETFD) == 0;
    sigset_t blocked;
    sigprocmask(SIG_BLOCK, NULL, &blocked);
    for (int number = 1; number < 32; number++) {
        struct sigaction action;
        sigaction(number, NULL, &action);
        state->handlers[number] = action.sa_handler;
        state->blocked[number] = sigismember(&blocked, number);
    }
    umask(state->mask = umask(0));
    CHECK(getcwd(state->cwd, sizeof state->cwd));
}

static void expect_state(const State *before)
{
    State now;
    take_state(&now);
    CHECK(now.descriptors == before->descriptors && now.threads == before->threads);
    CHECK(memcmp(now.handlers, before->handlers, sizeof now.handlers) == 0);
    CHECK(memcmp(now.blocked, before->blocked, sizeof now.blocked) == 0);
    CHECK(now.mask == before->mask && strcmp(now.cwd, before->cwd) == 0);
    CHECK(waitpid(-1, NULL, WNOHANG | __WALL) == -1 && errno == ECHILD);
}

static void forbid_fork(void)
{
    CHECK(!"the library forked its caller");
}

CASE(the_caller_is_left_as_it_was)
{
    State before;
    State during;
    pthread_atfork(forbid_fork, NULL, NULL);
    take_state(&before);

    hutch_process *process = start_shell("printf .; sleep 100");
    CHECK(hutch_process_fd(process, NULL) >= 0);
    take_state(&during);
    CHECK(during.inheritable == before.inheritable);
    CHECK(memcmp(during.handlers, before.handlers, sizeof during.handlers) == 0);
    hutch_process_free(process);

    hutch_policy *wrong = hutch_policy_new();
    hutch_policy_set(wrong, "read", "/no/such/folder", NULL);
    expect_once(run_shell(wrong, "true"), "refused", "");
    hutch_policy_free(wrong);
    expect_once(run_shell(NULL, "kill -KILL $$"), "signaled", "");
    hutch_free(hutch_probe(NULL));
    expect_state(&before);
}

CASE(running_out_of_descriptors_at_any_step_leaks_none)
{
    State before;
    struct rlimit usual;
    take_state(&before);
    getrlimit(RLIMIT_NOFILE, &usual);
    int exit_code = -1;
    for (rlim_t most = 3; exit_code != 7; most++) {
        CHECK(most < 300);
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){most, usual.rlim_max});
        hutch_result *result = run_shell(NULL, "exit 7");
        setrlimit(RLIMIT_NOFILE, &usual);
        exit_code = hutch_result_exit_code(result);
        CHECK(exit_code >= 0 || hutch_result_error(result));
        hutch_result_free(result);
        expect_state(&before);
    }
}

CASE(a_closed_pipe_raises_no_sigpipe)
{
    signal(SIGPIPE, SIG_DFL);
    static char input[1000000];
    hutch_command *command = shell("echo unread");
    CHECK(hutch_command_set_input(command, input, sizeof input, NULL) == 0);
    expect_once(hutch_run(NULL, command), "exited", "unread\n");

    int ends[2];
    CHECK(pipe2(ends, O_CLOEXEC) == 0 && close(ends[0]) == 0);
    hutch_command_use_fd(command, HUTCH_STDOUT, ends[1]);
    hutch_result_free(hutch_run(NULL, command));
    hutch_command_free(command);

    hutch_error *error = NULL;
    hutch_process *process = start_shell("printf .");
    hutch_process_wait(process, -1);
    CHECK(hutch_process_write(process, "x", 1, -1, &error) == -1);
    CHECK(hutch_error_errno(error) == EPIPE);
    hutch_error_free(error);
    hutch_process_free(process);
}

CASE(the_caller_may_ignore_its_children)
{
    signal(SIGCHLD, SIG_IGN);
    expect_once(run_shell(NULL, "echo ran"), "exited", "ran\n");
}

static void reap_all(int number)
{
    (void)number;
    int saved = errno;
    while (waitpid(-1, NULL, WNOHANG) > 0)
        continue;
    errno = saved;
}

CASE(the_caller_may_reap_every_child_and_be_interrupted_often)
{
    struct sigaction without_restart = {.sa_handler = reap_all};
    sigaction(SIGCHLD, &without_restart, NULL);
    sigaction(SIGALRM, &without_restart, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 300}, {0, 300}}, NULL);
    for (int run = 0; run < 10; run++)
        expect_once(run_shell(NULL, "echo ran"), "exited", "ran\n");
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
}

static void *run_several(void *policy)
{
    for (int run = 0; run < 5; run++) {
        char script[64];
        snprintf(script, sizeof script, "printf %%s %d-%d", gettid(), run);
        expect_once(run_shell(policy, script), "exited", strrchr(script, ' ') + 1);
    }
    return NULL;
}

CASE(threads_share_a_policy_and_get_their_own_results)
{
    hutch_policy *policy = hutch_policy_new();
    CHECK(hutch_policy_set(policy, "timeout", "50", NULL) == 0);
    in_threads(8, run_several, policy);
    hutch_policy_free(policy);
}

static void *start_and_leave(void *process)
{
    *(hutch_process **)process = start_shell("printf .; cat");
    return NULL;
}

CASE(a_process_outlives_the_thread_that_started_it)
{
    hutch_process *process = NULL;
    in_threads(1, start_and_leave, (void *)&process);
    CHECK(!hutch_process_wait(process, 100));
    CHECK(hutch_process_write(process, "alive", 5, -1, NULL) == 5);
    hutch_process_close_input(process);
    expect(hutch_process_wait(process, -1), "exited", ".alive");
    hutch_process_free(process);
}

static void *cancel_soon(void *process)
{
    usleep(20000);
    hutch_process_cancel(process);
    return NULL;
}

CASE(another_thread_can_cancel_a_wait)
{
    pthread_t thread;
    hutch_process *process = start_shell("printf .; sleep 100");
    CHECK(pthread_create(&thread, NULL, cancel_soon, process) == 0);
    expect(hutch_process_wait(process, -1), "cancelled", ".");
    pthread_join(thread, NULL);
    hutch_process_free(process);
}

static void *probe(void *unused)
{
    char *json = hutch_probe(NULL);
    CHECK(json && strstr(json, "user_namespace"));
    hutch_free(json);
    return unused;
}

CASE(the_probe_is_thread_safe_and_launches_once)
{
    struct rusage first;
    struct rusage later;
    in_threads(8, probe, NULL);
    getrusage(RUSAGE_CHILDREN, &first);
    probe(NULL);
    getrusage(RUSAGE_CHILDREN, &later);
    CHECK(first.ru_minflt > 0 && later.ru_minflt == first.ru_minflt);
}

/* For test_c_api.py, which kills it. A forked child keeps copies of all the owner's descriptors. */
void own_a_sandbox(void);
void own_a_sandbox(void)
{
    start_shell("printf .; exec sleep 100");
    pid_t child = fork();
    if (child != 0)
        dprintf(STDOUT_FILENO, "%d\n", child);
    getchar();
    _exit(0);
}
