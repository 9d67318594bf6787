/* hutch-serve, which `hutch serve` executes with its arguments. */
#include "cli/serve/serve.h"
#include "cli/subcommands.h"
#include "http/server.h"
#include "os/machine.h"
#include "policy/quantity.h"
#include "sandbox/result.h"

enum {
    SECOND_US = 1000 * 1000,
    SHORT_TOKEN = 16,
    USUAL_JOBS = 256,
};

static void settings_free(Settings *settings)
{
    vec_free(&settings->names);
    vec_free(&settings->origins);
}

static int read_numbers(const Arguments *arguments, Settings *settings, Error *err)
{
    uint64_t cores = usable_cores();
    const struct {
        const char *flag;
        int (*parse)(const char *text, uint64_t *out, Error *err);
        uint64_t *value;
        uint64_t usual;
        const char *most;
    } numbers[] = {
        {"workers", count_parse, &settings->workers, 2 * cores, "4096"},
        {"queue", count_parse, &settings->queue, 1024, "1000000"},
        {"max-connections", count_parse, &settings->max_connections, 4096, "1000000"},
        {"max-workspaces", count_parse, &settings->max_workspaces, 256, "1000000"},
        {"max-body", size_parse, &settings->max_body, 32 * MIB, "1G"},
        {"client-timeout", time_parse, &settings->client_timeout_us, 30ULL * SECOND_US, "1d"},
        {"drain-timeout", time_parse, &settings->drain_timeout_us, 30ULL * SECOND_US, "1d"},
    };
    for (size_t i = 0; i < COUNT(numbers); i++) {
        const char *given = arguments_value(arguments, numbers[i].flag);
        uint64_t most;
        *numbers[i].value = numbers[i].usual;
        if (given && numbers[i].value == &settings->queue && same(given, "0"))
            settings->queue = 0;
        else if (given && numbers[i].parse(given, numbers[i].value, err) < 0)
            return with_context(err, "--%s", numbers[i].flag);
        if (numbers[i].parse(numbers[i].most, &most, err) < 0 || *numbers[i].value > most)
            return fail(err, "usage", "--%s may be at most %s", numbers[i].flag, numbers[i].most);
    }
    settings->jobs =
        arguments_has(arguments, "workers") ? settings->workers : MAX(USUAL_JOBS, 4 * cores);
    return 0;
}

static int add_name(Settings *settings, const char *name, Error *err)
{
    if (!*name || strpbrk(name, ":/* ")) {
        fail(err, "usage", "--server-name: \"%.100s\" is not a host's name alone", name);
        return with_fix(err, "as in sandbox.example.com, without a scheme or a port");
    }
    return vec_push(&settings->names, name) ? 0 : fail_memory(err);
}

static int add_origin(Settings *settings, const char *origin, Error *err)
{
    const char *rest = strstr(origin, "://");
    if (!rest || !rest[3] || strpbrk(rest + 3, "/* ")) {
        fail(err, "usage", "--allow-origin: \"%.100s\" is not an origin", origin);
        return with_fix(err, "as in https://app.example.com, without a path");
    }
    return vec_push(&settings->origins, origin) ? 0 : fail_memory(err);
}

static int read_settings(const Arguments *arguments, Settings *settings, Error *err)
{
    settings->listen = arguments_value(arguments, "listen") ?: DEFAULT_LISTEN;
    settings->token_file = arguments_value(arguments, "token-file");
    settings->languages = arguments_value(arguments, "languages");
    settings->allow_apply = arguments_has(arguments, "allow-apply");
    if (settings->allow_apply && !policy_flag(arguments->policy, OPT_COW))
        return fail(err, "usage", "--allow-apply needs --cow, or there is nothing to apply");
    vec_each (given, &arguments->flags) {
        if (same(given->flag->name, "server-name") && add_name(settings, given->value, err) < 0)
            return -1;
        if (same(given->flag->name, "allow-origin") && add_origin(settings, given->value, err) < 0)
            return -1;
    }
    return read_numbers(arguments, settings, err);
}

static void warn_of_launcher(Runner *runner)
{
    AUTO_JSON json_t *state = runner_describe(runner);
    const char *note = json_get_text(state, "note");
    if (note && same(json_get_text(state, "launch") ?: "", "cold"))
        print_note("/run_code starts each job cold, which is slower: %s", note);
    else if (note)
        print_note("warning: %s", note);
}

static void warn(const Site *site, const Settings *wanted)
{
    if (!site->is_loopback)
        print_note("warning: there is no TLS, so the network can read the token and all else");
    if (!site->runner)
        print_note("warning: /run_code is out of use: %s", site->runner_problem.message);
    else
        warn_of_launcher(site->runner);
    if (site->token.is_public)
        print_note("warning: every user of this host may read %s", site->token.path);
    if (strlen(site->token.text) < SHORT_TOKEN)
        print_note("warning: a token of fewer than %d characters may be guessed", SHORT_TOKEN);
    if (site->settings.max_connections < wanted->max_connections)
        print_note("warning: the limit on open files leaves room for %llu connections",
                   (unsigned long long)site->settings.max_connections);
}

/* The line on stdout is for the program that started us, and the one on stderr for a person. */
static int announce(const HttpServer *server, Error *err)
{
    const Site *site = http_server_site(server);
    print_note("listening on %s; the token is in %s", http_server_url(server), site->token.path);
    AUTO_JSON json_t *ready = json_pack("{ss so ss}", "url", http_server_url(server), "token_file",
                                        json_text(site->token.path), "nonce", site->nonce);
    if (!ready)
        return fail_memory(err);
    return isatty(STDOUT_FILENO) ? 0 : print_json(ready, err);
}

static int run(const Arguments *arguments, Error *err)
{
    CLEANUP(settings_free) Settings settings = {0};
    if (read_settings(arguments, &settings, err) < 0)
        return -1;
    HttpServer *server = http_server_open(&settings, arguments->policy, err);
    if (!server)
        return -1;
    warn(http_server_site(server), &settings);
    int announced = announce(server, err);
    if (announced == 0 && http_server_run(server, err) < 0) {
        print_error(err);
        _exit(EXIT_REFUSED); /* workers still use the server */
    }
    http_server_close(server);
    return announced;
}

int main(int argc, char **argv)
{
    Error err;
    Subcommand serve = serve_subcommand;
    serve.passes_on = false;
    serve.run = run;
    if (subcommand_run(&serve, argv + (argc > 0), &err) == 0)
        return 0;
    print_error(&err);
    return EXIT_REFUSED;
}
