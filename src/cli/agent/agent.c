#include "cli/agent/agent.h"

#include <fcntl.h>

#include "base/io.h"
#include "base/text.h"
#include "mcp/gateway/config.h"
#include "tools/context/instructions.h"

const Subcommand *const agent_subcommands[] = {
    &call_subcommand,
    &mcp_subcommand,
    &gateway_subcommand,
    &skill_subcommand,
    &offload_subcommand,
    &instructions_subcommand,
    NULL,
};

static int fail_verb(const char *subcommand, const Verb *verbs, const char *given, Error *err)
{
    AUTO_BUF Buf names = {0};
    for (const Verb *verb = verbs; verb->name; verb++)
        buf_printf(&names, "%s%s", verb == verbs ? "" : "|", verb->name);
    fail(err, "usage", "`hutch %s` has no \"%.60s\"", subcommand, given);
    return with_fix(err, "hutch %s %s NAME ...", subcommand, buf_text(&names));
}

static int check_use(const Verb *verb, const Arguments *arguments, Error *err)
{
    AUTO_ARENA Arena arena = {0};
    vec_each (given, &arguments->flags)
        if (!strstr(verb->flags, arena_printf(&arena, " %s ", given->flag->name)))
            return fail(err, "usage", "--%s does not go with %s", given->flag->name, verb->name);
    if (arguments->command && !strstr(verb->flags, " -- "))
        return fail(err, "usage", "%s takes no command", verb->name);
    if (arguments->words.count < 2 + verb->min_operands)
        return fail(err, "usage", "%s needs more arguments", verb->name);
    if (arguments->words.count - 2 > verb->max_operands)
        return fail(err, "usage", "%s has too many arguments", verb->name);
    return 0;
}

int verb_run(const char *subcommand, const Verb *verbs, const Arguments *arguments, Error *err)
{
    const char **words = arguments->words.items;
    const Verb *verb = verbs;
    while (verb->name && !same(verb->name, words[0]))
        verb++;
    if (!verb->name)
        return fail_verb(subcommand, verbs, words[0], err);
    if (check_use(verb, arguments, err) < 0)
        return with_fix(err, "hutch %s %s NAME %s", subcommand, verb->name, verb->usage);
    AUTO_SANDBOX Sandbox *workspace = workspace_open(words[1], NULL, 0, err);
    Strings operands = {.items = words + 2, .count = arguments->words.count - 2};
    return workspace ? verb->run(workspace, &operands, arguments, err) : -1;
}

int read_input(const char *path, Buf *out, size_t limit, const char *code, Error *err)
{
    bool is_stdin = same(path, "-");
    AUTO_CLOSE int file = is_stdin ? -1 : open(path, O_RDONLY | O_NOCTTY | O_CLOEXEC);
    if ((is_stdin || file >= 0) && read_all(is_stdin ? STDIN_FILENO : file, out, limit) == 0)
        return 0;
    const char *name = is_stdin ? "the input" : path;
    if (errno == EFBIG)
        return fail(err, code, "%s is larger than the limit of %zu bytes", name, limit);
    return fail_errno_as(err, code, "read %s", name);
}

json_t *read_mcp_config(const char *path, Error *err)
{
    AUTO_BUF Buf content = {0};
    if (read_input(path, &content, CONFIG_MAX_SIZE, "mcp_config", err) < 0)
        return NULL;
    return config_parse(buf_text(&content), content.size, path, err);
}

int read_template(const char *path, Buf *out, Error *err)
{
    AUTO_BUF Buf content = {0};
    AUTO_BUF Buf text = {0};
    if (read_input(path, &content, TEMPLATE_MAX_SIZE, "template", err) < 0)
        return -1;
    if (!text_add_decoded(&text, buf_text(&content), content.size) ||
        !utf8_is_valid(buf_text(&text), text.size) || strlen(buf_text(&text)) != text.size)
        return fail(err, "template", "%s is neither UTF-8 nor UTF-16; save it as UTF-8", path);
    for (const char *at = buf_text(&text); *at; at++)
        if (at[0] != '\r' || at[1] != '\n')
            buf_putc(out, *at);
    if (text.failed || out->failed)
        return fail_memory(err);
    return instructions_check(buf_text(out), err) < 0 ? with_context(err, "%s", path) : 0;
}
