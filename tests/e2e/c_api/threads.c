/* What the header lets threads do at once, all at once. `make test-threads` watches for races. */
#include "check.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>

typedef struct {
    hutch_policy *policy;
    hutch_command *command;
    hutch_sandbox *box;
    atomic_int turn;
} Shared;

static void *feed_and_cancel(void *process)
{
    while (hutch_process_write(process, "line\n", 5, -1, NULL) == HUTCH_AGAIN)
        continue;
    hutch_process_signal(process, SIGCONT);
    hutch_process_close_input(process);
    hutch_process_cancel(process);
    return NULL;
}

static void cancel_from_another_thread(Shared *shared)
{
    hutch_command *command = shell("cat; sleep 100");
    hutch_command_keep_input_open(command);
    hutch_process *process = hutch_start(shared->box, command, NULL);
    pthread_t thread;
    CHECK(process && pthread_create(&thread, NULL, feed_and_cancel, process) == 0);
    CHECK(strcmp(hutch_result_status(hutch_process_wait(process, -1)), "cancelled") == 0);
    pthread_join(thread, NULL);
    hutch_process_free(process);
    hutch_command_free(command);
}

static void *cancel_request(void *request)
{
    hutch_request_cancel(request);
    return NULL;
}

static void cancel_a_tool(Shared *shared)
{
    hutch_request *request =
        hutch_tool_start(shared->box, "shell", "{\"command\": \"sleep 100\"}", NULL);
    pthread_t thread;
    CHECK(request && pthread_create(&thread, NULL, cancel_request, request) == 0);
    while (hutch_request_wait(request, -1, NULL, NULL) == HUTCH_PROGRESS)
        continue;
    pthread_join(thread, NULL);
    hutch_request_free(request);
}

static void expect_json(char *json)
{
    CHECK(json);
    hutch_free(json);
}

static void run_inside(Shared *shared)
{
    hutch_result *result = hutch_exec(shared->box, shared->command);
    expect_json(hutch_result_json(result));
    expect_once(result, "exited", "shared");
}

static void run_fresh(Shared *shared)
{
    expect_once(hutch_run(shared->policy, shared->command), "exited", "shared");
    expect_json(hutch_explain(shared->policy, NULL, NULL));
}

static void run_a_job(Shared *shared)
{
    int job = hutch_job_start(shared->box, shared->command, NULL);
    CHECK(job > 0);
    expect_json(hutch_workspace_processes(shared->box, NULL));
    expect_json(hutch_job_wait(shared->box, job, -1, NULL));
}

static void use_files(Shared *shared)
{
    hutch_file *file = hutch_file_create(shared->box, "/tmp/file", -1, NULL);
    CHECK(file && hutch_file_write(file, "x", 1, NULL) == 0 && hutch_file_commit(file, NULL) == 0);
    hutch_file_close(file);
    expect_json(hutch_file_stat(shared->box, "/tmp/file", 0, NULL));
    expect_json(hutch_workspace_info(shared->box, NULL));
}

static void call_tools(Shared *shared)
{
    expect_json(hutch_tool(shared->box, "shell", "{\"command\": \"echo >>file\"}", NULL));
    expect_json(hutch_tool(shared->box, "python", "{\"code\": \"print(1)\"}", NULL));
}

static void *do_everything(void *argument)
{
    static void (*const tasks[])(Shared *) = {
        run_inside, cancel_from_another_thread, run_fresh, run_a_job, use_files, cancel_a_tool,
        call_tools,
    };
    size_t count = sizeof tasks / sizeof *tasks;
    Shared *shared = argument;
    size_t first = (size_t)atomic_fetch_add_explicit(&shared->turn, 1, memory_order_relaxed) / 2;
    for (size_t i = 0; i < count; i++)
        tasks[(first + i) % count](shared);
    return NULL;
}

CASE(threads_share_a_policy_a_command_and_a_workspace_that_is_not_started_yet)
{
    Shared shared = {.policy = hutch_policy_new(), .command = shell("printf shared")};
    CHECK(hutch_policy_set(shared.policy, "timeout", "50", NULL) == 0);
    shared.box = hutch_workspace_open(NULL, shared.policy, 0, NULL);
    CHECK(shared.box);
    in_threads(6, do_everything, &shared);
    hutch_close(shared.box);
    hutch_command_free(shared.command);
    hutch_policy_free(shared.policy);
}
