/* Jobs. */
#include <pthread.h>

#include "check.h"

#define BASH(code) "{\"language\": \"bash\", \"run_timeout\": 600, \"code\": \"" code "\"}"

static hutch_runner *runner;

static void expect_failure(const char *request, const hutch_cancel *cancel, const char *code)
{
    hutch_error *error = NULL;
    CHECK(!hutch_run_code(runner, request, cancel, &error));
    CHECK(strcmp(hutch_error_code(error), code) == 0);
    hutch_error_free(error);
}

static void *run_some(void *cancel)
{
    for (int i = 0; i < 3; i++) {
        char *reply = hutch_run_code(runner, BASH("echo $((6 * $SEVEN))"), cancel, NULL);
        CHECK(reply && strstr(reply, "\"Success\"") && strstr(reply, "\"42\\n\""));
        hutch_free(reply);
    }
    return NULL;
}

CASE(a_runner_serves_many_threads_and_needs_its_policy_no_more)
{
    hutch_policy *policy = hutch_policy_new();
    CHECK(hutch_policy_set(policy, "env", "SEVEN", NULL) == 0 && setenv("SEVEN", "7", 1) == 0);
    CHECK((runner = hutch_runner_new(policy, NULL)));
    hutch_policy_free(policy);
    unsetenv("SEVEN");
    in_threads(4, run_some, NULL);
    expect_failure("{}", NULL, "request");
    expect_failure(NULL, NULL, "request");
    hutch_runner_free(runner);
}

CASE(a_runner_refuses_a_policy_that_no_job_could_run_in)
{
    hutch_policy *policy = hutch_policy_new();
    hutch_error *error = NULL;
    CHECK(hutch_policy_set(policy, "read", "missing", NULL) == 0);
    CHECK(!hutch_runner_new(policy, &error));
    CHECK(strcmp(hutch_error_code(error), "policy") == 0);
    hutch_error_free(error);
    hutch_policy_free(policy);
}

static void *sleep_until_cancelled(void *cancel)
{
    expect_failure(BASH("sleep 600"), cancel, "cancelled");
    return NULL;
}

CASE(a_cancel_ends_running_jobs_and_later_ones)
{
    hutch_cancel *cancel = hutch_cancel_new(NULL);
    CHECK(cancel && (runner = hutch_runner_new(NULL, NULL)));
    pthread_t threads[2];
    for (int i = 0; i < 2; i++)
        CHECK(pthread_create(&threads[i], NULL, sleep_until_cancelled, cancel) == 0);
    /* Gives them time to start, though they are cancelled just the same if they have not. */
    hutch_free(hutch_run_code(runner, BASH("sleep 0.05"), cancel, NULL));
    hutch_cancel_set(cancel);
    for (int i = 0; i < 2; i++)
        CHECK(pthread_join(threads[i], NULL) == 0);
    expect_failure(BASH(""), cancel, "cancelled");
    hutch_cancel_free(cancel);
    hutch_runner_free(runner);
}
