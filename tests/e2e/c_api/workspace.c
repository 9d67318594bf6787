/* Workspaces, their jobs and their files. */
#include "check.h"

#include <dirent.h>
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

static hutch_sandbox *open_with(const char *option, const char *value)
{
    hutch_policy *policy = hutch_policy_new();
    CHECK(!option || hutch_policy_set(policy, option, value, NULL) == 0);
    hutch_sandbox *box = hutch_open(policy, NULL);
    hutch_policy_free(policy);
    return box;
}

static void expect_inside(hutch_sandbox *box, const char *script, const char *output)
{
    hutch_command *command = shell(script);
    expect_once(hutch_exec(box, command), "exited", output);
    hutch_command_free(command);
}

static void expect_text(char *json, const char *part)
{
    CHECK(json);
    if (!strstr(json, part))
        give_up(json, 0, part);
    hutch_free(json);
}

static void expect_error(hutch_error **error, const char *code, int number)
{
    CHECK(*error);
    if (strcmp(hutch_error_code(*error), code) != 0 || hutch_error_errno(*error) != number)
        give_up(hutch_error_message(*error), number, code);
    hutch_error_free(*error);
    *error = NULL;
}

static int count_entries(const char *path)
{
    DIR *listing = opendir(path);
    CHECK(listing);
    int count = -2;
    while (readdir(listing))
        count++;
    closedir(listing);
    return count;
}

static int count_unnamed(void)
{
    return count_entries("../../state/scratch");
}

CASE(an_unnamed_workspace_lasts_until_it_is_closed)
{
    int descriptors = count_entries("/proc/self/fd");
    hutch_sandbox *box = hutch_open(NULL, NULL);
    CHECK(box && !hutch_workspace_name(box) && count_unnamed() == 1);
    expect_inside(box, "echo kept >file; echo lost >/tmp/file; pwd", "/workspace\n");
    expect_text(hutch_workspace_info(box, NULL), "\"running\"");
    expect_text(hutch_workspace_list(NULL), "[]");
    CHECK(hutch_workspace_stop(box, NULL) == 0);
    expect_inside(box, "cat file /tmp/file", "kept\n");
    CHECK(hutch_workspace_reset(box, NULL) == 0);
    expect_inside(box, "ls", "");
    hutch_close(box);
    CHECK(count_unnamed() == 0 && count_entries("/proc/self/fd") == descriptors);
    CHECK(wait(NULL) == -1 && errno == ECHILD);
}

CASE(a_failed_start_removes_an_unnamed_workspace)
{
    CHECK(!open_with("setup", "false") && !open_with("read", "absent") && count_unnamed() == 0);
}

static void lose_an_owner(int running)
{
    pid_t owner = fork();
    if (owner == 0) {
        CHECK(running ? hutch_open(NULL, NULL) : hutch_workspace_open(NULL, NULL, 0, NULL));
        raise(SIGKILL);
    }
    int status;
    CHECK(waitpid(owner, &status, 0) == owner && WIFSIGNALED(status));
}

CASE(an_unnamed_workspace_goes_with_its_owner)
{
    lose_an_owner(1);
    while (count_unnamed() > 0)
        usleep(2000);
    lose_an_owner(0);
    CHECK(count_unnamed() == 1);
    hutch_close(hutch_open(NULL, NULL));
    CHECK(count_unnamed() == 0);
}

CASE(an_unnamed_workspace_keeps_credentials_off_the_disk)
{
    hutch_sandbox *box = open_with("env", "API_TOKEN=hunter2");
    CHECK(box && hutch_workspace_stop(box, NULL) == 0);
    expect_inside(box, "echo $API_TOKEN", "hunter2\n");
    /* NOLINTNEXTLINE(cert-env33-c): no sandbox can look at the state folder */
    CHECK(system("grep -rq API_TOKEN ../../state && ! grep -rq hunter2 ../../state") == 0);
    hutch_close(box);
}

CASE(a_named_workspace_outlives_its_handles)
{
    hutch_error *error = NULL;
    CHECK(!hutch_workspace_open("w", NULL, 0, &error));
    expect_error(&error, "no_workspace", 0);
    hutch_sandbox *box = hutch_workspace_open("w", NULL, HUTCH_CREATE, NULL);
    CHECK(box && strcmp(hutch_workspace_name(box), "w") == 0);
    expect_text(hutch_workspace_list(NULL), "\"stopped\"");
    expect_inside(box, "echo kept >/tmp/file", "");
    hutch_close(box);

    box = hutch_workspace_open("w", NULL, 0, NULL);
    expect_inside(box, "cat /tmp/file", "kept\n");
    CHECK(hutch_workspace_remove("w", NULL) == 0);
    CHECK(!hutch_file_stat(box, ".", 0, &error));
    expect_error(&error, "no_workspace", 0);
    hutch_close(box);
}

static void *count_up(void *box)
{
    for (int i = 0; i < 20; i++)
        expect_inside(box, "echo >>count", "");
    return NULL;
}

CASE(threads_and_a_forked_child_share_a_workspace)
{
    hutch_sandbox *box = hutch_workspace_open(NULL, NULL, 0, NULL);
    in_threads(8, count_up, box);
    int descriptors = count_entries("/proc/self/fd");
    pid_t child = fork();
    count_up(box);
    if (child == 0) {
        hutch_close(box);
        _exit(0);
    }
    int status;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
    expect_inside(box, "wc -l <count", "200\n");
    CHECK(count_entries("/proc/self/fd") == descriptors);
    hutch_close(box);
}

CASE(a_start_can_be_polled_and_cancelled)
{
    hutch_policy *policy = hutch_policy_new();
    CHECK(hutch_policy_set(policy, "setup", "echo busy; sleep 61", NULL) == 0);
    hutch_sandbox *box = hutch_workspace_open(NULL, policy, 0, NULL);
    hutch_request *request = hutch_workspace_start(box, NULL);
    char *notice = NULL;
    CHECK(poll(&(struct pollfd){.fd = hutch_request_fd(request), .events = POLLIN}, 1, -1) == 1);
    CHECK(hutch_request_wait(request, -1, &notice, NULL) == HUTCH_PROGRESS);
    expect_text(notice, "\"step\"");
    CHECK(hutch_request_wait(request, -1, &notice, NULL) == HUTCH_PROGRESS);
    expect_text(notice, "busy");
    CHECK(hutch_request_wait(request, 0, NULL, NULL) == HUTCH_AGAIN);
    hutch_request_cancel(request);
    hutch_error *error = NULL;
    CHECK(hutch_request_wait(request, -1, NULL, &error) == -1);
    expect_error(&error, "cancelled", 0);
    hutch_request_free(request);
    hutch_close(box);
    hutch_policy_free(policy);
}

CASE(unknown_flags_are_refused)
{
    const unsigned unknown = 1u << 20;
    hutch_sandbox *box = hutch_open(NULL, NULL);
    hutch_error *error = NULL;
    CHECK(!hutch_workspace_open(NULL, NULL, unknown, &error));
    expect_error(&error, "usage", 0);
    CHECK(!hutch_file_stat(box, ".", unknown, &error));
    expect_error(&error, "usage", 0);
    CHECK(hutch_file_remove(box, "missing", unknown, &error) == -1);
    expect_error(&error, "usage", 0);
    CHECK(!hutch_skill_add(box, ".", unknown, &error));
    expect_error(&error, "usage", 0);
    CHECK(hutch_gateway_add(box, "{\"mcpServers\": {}}", unknown, &error) == -1);
    expect_error(&error, "usage", 0);
    CHECK(hutch_snapshot(box, "tag", unknown, &error) == -1);
    expect_error(&error, "usage", 0);
    hutch_close(box);
}

static int start_job(hutch_sandbox *box, const char *script)
{
    hutch_command *command = shell(script);
    hutch_command_keep_input_open(command);
    int job = hutch_job_start(box, command, NULL);
    hutch_command_free(command);
    CHECK(job > 0);
    return job;
}

CASE(a_job_can_be_fed_and_read)
{
    hutch_sandbox *box = hutch_open(NULL, NULL);
    int job = start_job(box, "cat");
    static char data[1 << 20];
    uint64_t offset = 0;
    CHECK(hutch_job_read(box, job, &offset, data, 9, 0, NULL) == HUTCH_AGAIN);
    CHECK(hutch_job_write(box, job, "a\0\xff", 3, -1, NULL) == 3);
    CHECK(hutch_job_read(box, job, &offset, data, 9, -1, NULL) == 3 && offset == 3);
    CHECK(memcmp(data, "a\0\xff", 3) == 0);
    CHECK(hutch_job_write(box, job, data, sizeof data, -1, NULL) == sizeof data);
    expect_text(hutch_workspace_processes(box, NULL), "cat");
    CHECK(hutch_job_close_input(box, job, NULL) == 0);
    expect_text(hutch_job_wait(box, job, -1, NULL), "\"log_bytes\": 1048579");
    CHECK(hutch_job_read(box, job, &offset, data, sizeof data, -1, NULL) == sizeof data);
    CHECK(hutch_job_read(box, job, &offset, data, 9, -1, NULL) == 0);
    hutch_error *error = NULL;
    CHECK(hutch_job_write(box, job, "a", 1, -1, &error) == -1);
    expect_error(&error, "system", EPIPE);

    int deaf = start_job(box, "sleep 61");
    while (hutch_job_write(box, deaf, data, sizeof data, 5, NULL) != HUTCH_AGAIN)
        continue;
    CHECK(hutch_job_kill(box, deaf, 0, NULL) == 0);
    expect_text(hutch_job_wait(box, deaf, 0, NULL), "\"cancelled\"");
    hutch_close(box);
}

CASE(only_the_last_hundred_ended_jobs_are_kept)
{
    hutch_sandbox *box = hutch_open(NULL, NULL);
    int lasting = start_job(box, "sleep 600");
    for (int i = 0; i < 101; i++)
        expect_text(hutch_job_wait(box, start_job(box, ":"), -1, NULL), "\"exited\"");
    hutch_error *error = NULL;
    CHECK(!hutch_job_wait(box, lasting + 1, 0, &error));
    expect_error(&error, "no_job", 0);
    expect_text(hutch_job_wait(box, lasting + 2, 0, NULL), "\"exited\"");
    expect_text(hutch_job_wait(box, lasting, 0, NULL), "\"running\": true");
    hutch_close(box);
}

static void save(hutch_sandbox *box, const char *path, const char *text, int mode)
{
    hutch_file *file = hutch_file_create(box, path, mode, NULL);
    CHECK(file && hutch_file_write(file, text, strlen(text), NULL) == 0);
    CHECK(hutch_file_commit(file, NULL) == 0);
    hutch_file_close(file);
}

CASE(files_are_streamed_byte_for_byte)
{
    hutch_sandbox *box = open_with("max_output", "1K");
    static unsigned char data[256 * 1000];
    for (size_t i = 0; i < sizeof data; i++)
        data[i] = (unsigned char)i;
    hutch_file *file = hutch_file_create(box, "new/folder/data", -1, NULL);
    for (int i = 0; i < 20; i++)
        CHECK(hutch_file_write(file, data, sizeof data, NULL) == 0);
    expect_inside(box, "ls new/folder", "");
    CHECK(hutch_file_commit(file, NULL) == 0);
    hutch_file_close(file);

    size_t at = 5;
    file = hutch_file_open(box, "/workspace/new/folder/data", at, NULL);
    for (ssize_t size; (size = hutch_file_read(file, data, sizeof data, NULL));) {
        CHECK(size > 0);
        for (ssize_t i = 0; i < size; i++)
            CHECK(data[i] == (unsigned char)at++);
    }
    CHECK(at == 20 * sizeof data);
    hutch_file_close(file);
    hutch_file_close(hutch_file_open(box, "new/folder/data", 0, NULL));
    hutch_close(box);
}

CASE(a_write_keeps_the_mode_the_links_and_if_dropped_the_content)
{
    hutch_sandbox *box = open_with("write", "../../outside/notes");
    save(box, "file", "one", 0750);
    expect_inside(box, "ln -s file soft", "");
    save(box, "soft", "two", -1);
    expect_inside(box, "stat -c %a file; cat file; ln file hard", "750\ntwo");
    save(box, "hard", "3", -1);
    hutch_file *file = hutch_file_create(box, "file", -1, NULL);
    CHECK(hutch_file_write(file, "dropped", 7, NULL) == 0);
    hutch_file_close(file);
    expect_inside(box, "cat file; ls -A", "3file\nhard\nsoft\n");

    char *mounted = realpath("../../outside/notes", NULL);
    save(box, mounted, "new", -1);
    char content[9] = "";
    FILE *host = fopen(mounted, "r");
    CHECK(host && fgets(content, sizeof content, host) && strcmp(content, "new") == 0);
    fclose(host);
    free(mounted);
    hutch_close(box);
}

CASE(files_are_listed_described_and_removed_within_the_walls)
{
    hutch_sandbox *box = hutch_open(NULL, NULL);
    CHECK(hutch_file_make_folder(box, "a/b", NULL) == 0);
    save(box, "a/\xff", "12345", 0640);
    expect_inside(box, "ln -s b a/link; mkfifo pipe", "");
    expect_text(hutch_file_list(box, "a", NULL),
                "{\"base64\": \"/w==\"}, \"type\": \"file\", \"size\": 5, \"mode\": 416");
    expect_text(hutch_file_stat(box, "a/link", 0, NULL), "\"folder\"");
    expect_text(hutch_file_stat(box, "a/link", HUTCH_NO_FOLLOW, NULL), "\"target\": \"b\"");

    hutch_error *error = NULL;
    char *outside = realpath("../../outside/notes", NULL);
    CHECK(!hutch_file_open(box, outside, 0, &error));
    expect_error(&error, "file", ENOENT);
    CHECK(!hutch_file_open(box, "pipe", 0, &error));
    expect_error(&error, "file", EINVAL);
    CHECK(!hutch_file_create(box, "a", -1, &error));
    expect_error(&error, "file", EISDIR);
    CHECK(!hutch_file_create(box, "/usr/file", -1, &error));
    expect_error(&error, "file", EROFS);
    CHECK(hutch_file_remove(box, "a", 0, &error) == -1);
    expect_error(&error, "file", ENOTEMPTY);
    CHECK(hutch_file_remove(box, "a/", HUTCH_RECURSIVE, NULL) == 0);
    CHECK(hutch_file_remove(box, "pipe", 0, NULL) == 0);
    expect_text(hutch_file_list(box, ".", NULL), "[]");

    CHECK(hutch_copy_in(box, outside, ".", NULL) == 0);
    CHECK(hutch_copy_out(box, "notes", "back", NULL) == 0 && access("back", R_OK) == 0);
    free(outside);
    hutch_close(box);
}
