/* Each call does what the header says. */
#include "check.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <unistd.h>

CASE(a_result_has_the_streams_and_the_exit_code)
{
    hutch_result *result = run_shell(NULL, "cat; echo out; printf 'a\\0b' >&2; exit 3");
    expect(result, "exited", "out\n");
    size_t size;
    CHECK(memcmp(hutch_result_output(result, HUTCH_STDERR, &size), "a\0b", 4) == 0 && size == 3);
    CHECK(hutch_result_exit_code(result) == 3 && hutch_result_shell_status(result) == 3);
    CHECK(!hutch_result_signal(result) && !hutch_result_limit(result));
    CHECK(!hutch_result_error(result));
    char *json = hutch_result_json(result);
    char *report = hutch_result_report(result);
    CHECK(strstr(json, "\"out\\n\"") && strstr(report, "\"exited\""));
    CHECK(!strstr(report, "\"out\\n\""));
    hutch_free(json);
    hutch_free(report);
    hutch_result_free(result);
}

CASE(a_policy_is_enforced)
{
    const char *script = "cat ../../outside/notes";
    expect_once(run_shell(NULL, script), "exited", "");
    hutch_policy *policy = hutch_policy_new();
    CHECK(hutch_policy_set(policy, "read", "../../outside", NULL) == 0);
    expect_once(run_shell(policy, script), "exited", "notes");
    CHECK(hutch_policy_set_pair(policy, "mount", "../../outside", "/data", NULL) == 0);
    CHECK(hutch_policy_add_json(policy, "{\"env\": [\"A=b\"]}", NULL) == 0);
    expect_once(run_shell(policy, "cat /data/notes; echo $A"), "exited", "notesb\n");
    hutch_policy_free(policy);
}

CASE(a_mistake_gives_an_error_or_a_refusal)
{
    hutch_error *error = NULL;
    hutch_policy *policy = hutch_policy_new();
    CHECK(hutch_policy_set(policy, "memory", "lots", NULL) == -1);
    CHECK(hutch_policy_set(policy, "memroy", "1G", &error) == -1);
    CHECK(strstr(hutch_error_message(error), "memroy") && strstr(hutch_error_fix(error), "memory"));
    hutch_error_free(error);

    CHECK(hutch_policy_set(policy, "read", "/no/such/folder", NULL) == 0);
    hutch_command *command = shell("true");
    CHECK(hutch_command_set(command, "write", "/", NULL) == -1);
    CHECK(!hutch_spawn(policy, command, &error));
    CHECK(strcmp(hutch_error_code(error), "policy") == 0);
    hutch_error_free(error);

    hutch_result *result = hutch_run(policy, command);
    CHECK(hutch_result_error(result) && hutch_result_shell_status(result) == 125);
    expect_once(result, "refused", "");
    hutch_command_free(command);
    hutch_policy_free(policy);
}

CASE(a_missing_program_is_not_started)
{
    hutch_command *command = hutch_command_new((const char *[]){"no-such-program", NULL});
    hutch_process *process = hutch_spawn(NULL, command, NULL);
    CHECK(process);
    const hutch_result *result = hutch_process_wait(process, -1);
    expect(result, "not_started", "");
    CHECK(hutch_error_errno(hutch_result_error(result)) == ENOENT);
    CHECK(hutch_result_exit_code(result) == -1 && hutch_result_shell_status(result) == 127);
    hutch_process_free(process);
    hutch_command_free(command);
}

CASE(an_empty_command_is_refused)
{
    hutch_command *command = hutch_command_new((const char *[]){NULL});
    if (command)
        expect_once(hutch_run(NULL, command), "refused", "");
    hutch_command_free(command);
}

CASE(freeing_takes_null)
{
    hutch_free(NULL);
    hutch_error_free(NULL);
    hutch_policy_free(NULL);
    hutch_command_free(NULL);
    hutch_process_free(NULL);
    hutch_result_free(NULL);
}

CASE(a_command_has_options_of_its_own)
{
    hutch_command *command = shell("pwd; echo $A >&2; sleep ${NAP:-0}");
    CHECK(hutch_command_set(command, "cwd", "/usr", NULL) == 0);
    CHECK(hutch_command_set(command, "env", "A=b", NULL) == 0);
    CHECK(hutch_command_set(command, "merge_stderr", NULL, NULL) == 0);
    expect_once(hutch_run(NULL, command), "exited", "/usr\nb\n");

    CHECK(hutch_command_set(command, "env", "NAP=100", NULL) == 0);
    CHECK(hutch_command_set(command, "timeout", "0.05", NULL) == 0);
    hutch_result *result = hutch_run(NULL, command);
    CHECK(strcmp(hutch_result_status(result), "timeout") == 0);
    CHECK(strcmp(hutch_result_limit(result), "timeout") == 0);
    hutch_result_free(result);
    hutch_command_free(command);
}

CASE(a_large_input_and_output_do_not_block_each_other)
{
    static char input[3000000];
    hutch_command *command = shell("tee /dev/stderr | wc -c");
    CHECK(hutch_command_set_input(command, input, sizeof input, NULL) == 0);
    for (int run = 0; run < 2; run++)
        expect_once(hutch_run(NULL, command), "exited", "3000000\n");
    hutch_command_free(command);
}

CASE(a_descriptor_stays_the_callers)
{
    int ends[2];
    char text[8] = "";
    CHECK(pipe2(ends, O_CLOEXEC) == 0);
    hutch_command *command = shell("printf inside");
    hutch_command_use_fd(command, HUTCH_STDOUT, ends[1]);
    expect_once(hutch_run(NULL, command), "exited", "");
    hutch_command_free(command);
    CHECK(write(ends[1], "!", 1) == 1);
    CHECK(read(ends[0], text, 7) == 7 && strcmp(text, "inside!") == 0);
}

CASE(a_process_holds_a_conversation)
{
    hutch_process *process = start_shell("printf '>'; read line; printf $line >&2; cat");
    hutch_stream stream;
    char text[8] = "";
    CHECK(hutch_process_read(process, &stream, text, 7, 10) == HUTCH_AGAIN);
    CHECK(!hutch_process_wait(process, 0));
    CHECK(hutch_process_write(process, "hello\n", 6, -1, NULL) == 6);
    CHECK(hutch_process_read(process, &stream, text, 7, -1) == 5);
    CHECK(stream == HUTCH_STDERR && strcmp(text, "hello") == 0);
    hutch_process_close_input(process);
    CHECK(hutch_process_input_fd(process) == -1);
    CHECK(hutch_process_read(process, &stream, text, 7, -1) == 0);
    expect(hutch_process_wait(process, -1), "exited", ">");
    hutch_process_free(process);
}

CASE(an_event_loop_can_wait_and_still_gets_time_limits)
{
    hutch_command *command = shell("echo started; : >said; sleep 100");
    CHECK(hutch_command_set(command, "idle_timeout", "0.5", NULL) == 0);
    hutch_process *process = hutch_spawn(NULL, command, NULL);
    /* The limit is kept only inside calls on the process, so it cannot strike before the echo. */
    while (access("said", F_OK) < 0)
        usleep(2000);
    struct pollfd ready = {.fd = hutch_process_fd(process, NULL), .events = POLLIN};
    for (int wakes = 0; !hutch_process_wait(process, 0); wakes++)
        CHECK(poll(&ready, 1, 30000) == 1 && wakes < 100);
    expect(hutch_process_wait(process, 0), "timeout", "started\n");
    hutch_process_free(process);
    hutch_command_free(command);
}

CASE(a_signal_reaches_the_command)
{
    hutch_process *process = start_shell("printf .; exec cat");
    hutch_process_signal(process, SIGUSR1);
    expect(hutch_process_wait(process, -1), "signaled", ".");
    CHECK(hutch_result_signal(hutch_process_wait(process, 0)) == SIGUSR1);
    hutch_process_free(process);
}

CASE(cancelling_sends_term_and_keeps_the_output)
{
    hutch_process *process = start_shell("trap 'printf tidied; exit' TERM; printf .; read line");
    hutch_process_cancel(process);
    hutch_process_cancel(process);
    expect(hutch_process_wait(process, -1), "cancelled", ".tidied");
    hutch_process_cancel(process);
    hutch_process_free(process);
}

static hutch_process *to_cancel;

static void cancel_now(int number)
{
    (void)number;
    hutch_process_cancel(to_cancel); // NOLINT(bugprone-signal-handler,cert-sig30-c)
}

CASE(a_signal_handler_can_cancel_a_command_that_ignores_term)
{
    to_cancel = start_shell("trap '' TERM; printf .; sleep 100");
    signal(SIGALRM, cancel_now);
    ualarm(20000, 0);
    while (!hutch_process_wait(to_cancel, -1))
        continue;
    expect(hutch_process_wait(to_cancel, 0), "cancelled", ".");
    hutch_process_free(to_cancel);
}
