/* hutch/agent.h */
#include <sys/stat.h>

#include "check.h"

static void expect_part(char *text, const char *part)
{
    CHECK(text);
    if (!strstr(text, part))
        give_up(__FILE__, __LINE__, text);
    hutch_free(text);
}

static void expect_error(hutch_error **error, const char *code, const char *part)
{
    CHECK(*error && strcmp(hutch_error_code(*error), code) == 0);
    CHECK(strstr(hutch_error_message(*error), part));
    hutch_error_free(*error);
    *error = NULL;
}

static void expect_content(hutch_sandbox *sandbox, char *path, const char *content)
{
    CHECK(path);
    hutch_command *command = hutch_command_new((const char *[]){"cat", path, NULL});
    expect_once(hutch_exec(sandbox, command), "exited", content);
    hutch_command_free(command);
    hutch_free(path);
}

CASE(skills_and_instructions)
{
    CHECK(mkdir("forms", 0755) == 0);
    FILE *file = fopen("forms/SKILL.md", "w");
    CHECK(file && fputs("---\ndescription: Fills them in.\n---\nSteps", file) >= 0);
    CHECK(fclose(file) == 0);
    hutch_error *error = NULL;
    hutch_sandbox *sandbox = hutch_open(NULL, NULL);
    CHECK(sandbox);

    expect_part(hutch_skill_add(sandbox, "forms", 0, NULL), "\"name\": \"forms\"");
    CHECK(!hutch_skill_add(sandbox, "forms", 0, &error));
    expect_error(&error, "exists", "forms");
    expect_part(hutch_skill_add(sandbox, "forms", HUTCH_REPLACE, NULL), "/skills/forms");
    expect_part(hutch_skill_list(sandbox, NULL), "Fills them in.");
    expect_part(hutch_skill_read(sandbox, "forms", NULL), "\"body\": \"Steps\"");
    expect_part(hutch_instructions(sandbox, NULL, NULL), "- forms: Fills them in.");
    expect_part(hutch_instructions(sandbox, "{{data_dir}}", NULL), "/.hutch/data");
    CHECK(strstr(hutch_instructions_template(), "{{skills}}"));
    CHECK(!hutch_instructions(sandbox, "{{nothing}}", &error));
    expect_error(&error, "template", "nothing");

    CHECK(hutch_skill_remove(sandbox, "forms", NULL) == 0);
    CHECK(!hutch_skill_read(sandbox, "forms", &error));
    expect_error(&error, "no_skill", "forms");
    hutch_close(sandbox);
}

static void *offload_a_line(void *sandbox)
{
    expect_part(hutch_offload_context(sandbox, "chat", "{}", 2, NULL), "/chat/context.jsonl");
    return NULL;
}

CASE(offloading)
{
    hutch_sandbox *sandbox = hutch_open(NULL, NULL);
    CHECK(sandbox);
    in_threads(4, offload_a_line, sandbox);
    expect_content(sandbox, hutch_offload_context(sandbox, "chat", NULL, 0, NULL),
                   "{}\n{}\n{}\n{}\n");
    expect_content(sandbox, hutch_offload_result(sandbox, "chat", "1", "long", 4, NULL), "long");
    expect_content(sandbox, hutch_offload_media(sandbox, NULL, "bytes", 5, NULL), "bytes");
    hutch_close(sandbox);
}

/* A server in a few lines of shell, which counts on the order of the gateway's messages. */
#define SERVERS                                                                                    \
    "{\"mcpServers\": {"                                                                           \
    "\"bad\": {\"command\": \"sh\", \"args\": [\"-c\", \"echo no disk >&2\"]},"                    \
    "\"tiny\": {\"command\": \"sh\", \"args\": [\"-c\", \""                                        \
    "say() { read x; echo '{~jsonrpc~:~2.0~,~id~:'$1',~result~:'$2} | tr '~' '\\\"'; };"           \
    "say 1 '{~protocolVersion~:~2025-11-25~}'; read x; say 2 '{~tools~:[{~name~:~hi~}]}';"         \
    "say 3 '{~content~:[{~type~:~text~,~text~:~hello~}]}'; read x\"]}}}"

CASE(gateway)
{
    hutch_error *error = NULL;
    hutch_sandbox *sandbox = hutch_open(NULL, NULL);
    CHECK(sandbox);
    CHECK(hutch_gateway_add(sandbox, "{}", 0, &error) == -1);
    expect_error(&error, "mcp_config", "mcpServers");
    CHECK(hutch_gateway_add(sandbox, SERVERS, 0, NULL) == 0);
    expect_part(hutch_gateway_list(sandbox, NULL), "\"state\": \"stopped\"");

    expect_part(hutch_gateway_tools(sandbox, "tiny", NULL), "\"tiny__hi\"");
    expect_part(hutch_tool(sandbox, "tiny__hi", NULL, NULL), "hello");
    CHECK(!hutch_gateway_tools(sandbox, "bad", &error));
    expect_error(&error, "gateway", "its log ends: no disk");

    CHECK(hutch_gateway_remove(sandbox, "tiny", NULL) == 0);
    CHECK(!hutch_gateway_tools(sandbox, "tiny", &error));
    expect_error(&error, "no_server", "tiny");
    hutch_close(sandbox);
}
