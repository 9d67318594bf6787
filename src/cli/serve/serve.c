/* `hutch serve`, as help and completion know it. The server itself is hutch-serve, in main.c. */
#include "cli/serve/serve.h"

#include "cli/subcommands.h"

static int run(const Arguments *arguments, Error *err)
{
    return subcommand_pass_on("hutch-serve", arguments, err);
}

const Subcommand serve_subcommand = {
    .name = "serve",
    .usage = "[POLICY] [--listen ADDR:PORT] [--token-file FILE]",
    .summary = "serve runs, workspaces and MCP over HTTP",
    .details =
        "The policy is a ceiling: a request can lower its limits, and change nothing else.\n"
        "Without --workdir, no folder of yours is shown. GET /openapi.json lists the routes.",
    .example = "hutch serve --timeout 1m --memory 1G",
    .flags =
        (const Flag[]){
            {"listen", "ADDR:PORT", "where to listen (default: " DEFAULT_LISTEN ")"},
            {"token-file", "FILE", "use the token in this file, and make it if need be"},
            {"server-name", "NAME", "also answer to this name in the Host header"},
            {"allow-origin", "ORIGIN", "take requests from this origin's web pages"},
            {"allow-apply", NULL, "let clients apply copy-on-write changes to the host"},
            {"workers", "N", "the most jobs and one-shot runs at once (default: by the machine)"},
            {"languages", "FILE", "add languages for jobs, or change their commands and flags"},
            {"queue", "N", "requests that may wait before the answer is 504 (default: 1024)"},
            {"max-connections", "N", "open connections (default: 4096)"},
            {"max-workspaces", "N", "workspaces that clients may have (default: 256)"},
            {"max-body", "SIZE", "the largest body of a request (default: 32M)"},
            {"client-timeout", "TIME", "drop a client that stalls this long (default: 30s)"},
            {"drain-timeout", "TIME", "after SIGTERM, cancel what runs this long (default: 30s)"},
            {0},
        },
    .policy = TAKES_WHOLE_POLICY,
    .passes_on = true,
    .run = run,
};
