/* The agent tools. */
#include "check.h"

static void expect_part(char *json, const char *part)
{
    CHECK(json && strstr(json, part));
    hutch_free(json);
}

static void expect_error(hutch_sandbox *sandbox, const char *name, const char *arguments,
                         const char *code)
{
    hutch_error *error = NULL;
    CHECK(!hutch_tool(sandbox, name, arguments, &error));
    CHECK(strcmp(hutch_error_code(error), code) == 0);
    hutch_error_free(error);
}

static void *call_python(void *sandbox)
{
    for (int i = 0; i < 10; i++)
        expect_part(hutch_tool(sandbox, "python", "{\"code\": \"print(6 * 7)\"}", NULL),
                    "\"42\\n\"");
    return NULL;
}

CASE(tools_are_listed_and_called)
{
    hutch_sandbox *sandbox = hutch_open(NULL, NULL);
    CHECK(sandbox);
    expect_part(hutch_tools(sandbox, NULL), "\"inputSchema\"");
    in_threads(4, call_python, sandbox);
    expect_part(hutch_tool(sandbox, "shell", NULL, NULL), "\"bad_argument\"");
    expect_error(sandbox, "nothing", NULL, "unknown_tool");
    expect_error(sandbox, "shell", "{", "usage");
    hutch_close(sandbox);
}

CASE(a_tool_reports_progress_and_can_be_cancelled)
{
    hutch_sandbox *sandbox = hutch_open(NULL, NULL);
    CHECK(sandbox);
    hutch_request *request =
        hutch_tool_start(sandbox, "shell", "{\"command\": \"echo half; sleep 600\"}", NULL);
    CHECK(request);
    char *json = NULL;
    while (hutch_request_wait(request, -1, &json, NULL) == HUTCH_PROGRESS) {
        if (strstr(json, "\"half\""))
            hutch_request_cancel(request);
        hutch_free(json);
    }
    CHECK(strstr(json, "\"cancelled\""));
    expect_part(json, "\"half\\n\"");
    hutch_request_free(request);
    hutch_close(sandbox);
}
