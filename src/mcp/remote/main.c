/*
 * hutch-remote: makes an MCP server on HTTP look like one on stdio. The gateway runs it in a
 * sandbox. The first line of its input has the settings, since a URL may hold a key.
 */
#include <curl/curl.h>
#include <signal.h>
#include <stdio.h>

#include "mcp/lines.h"
#include "mcp/remote/bridge.h"

typedef struct {
    Bridge *bridge;
    Error failure; /* has a code once there is one */
} Program;

static void on_line(void *context, json_t *message, const Error *problem, const Buf *line UNUSED)
{
    Program *program = context;
    if (problem)
        program->failure = *problem;
    else if (program->bridge)
        bridge_send(program->bridge, message);
    else
        program->bridge = bridge_new(message, &program->failure);
}

static void serve(Program *program)
{
    CLEANUP(lines_clear)
    Lines lines = {.receive = on_line, .receiver = program, .limit = 4 * RPC_MAX_SIZE};
    char data[64 * KIB];
    for (ssize_t count; (count = read(STDIN_FILENO, data, sizeof data)) > 0;) {
        lines_feed(&lines, data, (size_t)count);
        if (program->failure.code[0] ||
            (program->bridge && bridge_run(program->bridge, STDIN_FILENO, &program->failure) < 0))
            return;
    }
}

int main(void)
{
    if (isatty(STDIN_FILENO)) {
        fputs("hutch-remote is a part of hutch, and is not run by hand\n", stderr);
        return 125;
    }
    signal(SIGPIPE, SIG_IGN);
    Program program = {0};
    if (curl_global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK)
        serve(&program);
    else
        fail(&program.failure, "remote", "cannot set up libcurl");
    if (program.failure.code[0])
        fprintf(stderr, "%s\n", program.failure.message);
    bridge_free(program.bridge);
    curl_global_cleanup();
    return program.failure.code[0] ? EXIT_FAILURE : EXIT_SUCCESS;
}
