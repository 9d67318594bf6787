#include "cli/network/allow.h"

#include "base/text.h"
#include "cli/hints.h"
#include "policy/network/verdict.h"
#include "workspace/network.h"

static void add_rules(Buf *out, const json_t *rules, OptionId id)
{
    size_t index;
    const json_t *rule;
    json_array_foreach (json_object_get(rules, options[id].name), index, rule) {
        buf_printf(out, "%s ", option_flag(id).text);
        text_add_quoted(out, json_string_value(rule));
        buf_putc(out, '\n');
    }
}

static int print_rules(const json_t *rules, Error *err)
{
    AUTO_BUF Buf out = {0};
    add_rules(&out, rules, OPT_ALLOW_HOST);
    add_rules(&out, rules, OPT_DENY_HOST);
    return print_text(&out, err);
}

static void note_ineffective(const json_t *rules, const Strings *hosts)
{
    AUTO_RULES Rules denials = {0};
    Error ignored;
    size_t index;
    const json_t *rule;
    json_array_foreach (json_object_get(rules, options[OPT_DENY_HOST].name), index, rule)
        rules_add(&denials, json_string_value(rule), true, &ignored);
    vec_each (text, hosts) {
        hint_localhost(*text);
        Endpoint host;
        if (rule_parse_endpoint(*text, &host, &ignored) < 0)
            continue;
        Verdict verdict = rules_judge(&denials, &host);
        if (verdict.kind == VERDICT_DENIED)
            print_note("%s is still refused, by %s", endpoint_text(&host).text,
                       verdict_reason(verdict, &host).text);
    }
}

static int choose_change(const Arguments *arguments, Error *err)
{
    bool deny = arguments_has(arguments, "deny");
    bool remove = arguments_has(arguments, "remove");
    if (deny && remove)
        return fail(err, "usage", "give --deny or --remove, not both");
    if ((deny || remove) && arguments->words.count < 2)
        return fail(err, "usage", "--%s needs a host", deny ? "deny" : "remove");
    return deny ? HOSTS_DENY : remove ? HOSTS_REMOVE : HOSTS_ALLOW;
}

static int run_allow(const Arguments *arguments, Error *err)
{
    const Strings hosts = {arguments->words.items + 1, arguments->words.count - 1};
    int change = choose_change(arguments, err);
    if (change < 0)
        return -1;
    AUTO_SANDBOX Sandbox *workspace = workspace_open(arguments->words.items[0], NULL, 0, err);
    if (!workspace || (hosts.count && workspace_change_hosts(workspace, change, &hosts, err) < 0))
        return -1;

    AUTO_JSON json_t *rules = workspace_hosts(workspace, err);
    if (!rules)
        return -1;
    if (change == HOSTS_ALLOW)
        note_ineffective(rules, &hosts);
    if (arguments_has(arguments, "json"))
        return print_json(rules, err);
    return hosts.count ? 0 : print_rules(rules, err);
}

const Subcommand allow_subcommand = {
    .name = "allow",
    .usage = "NAME [--deny | --remove] [HOST[:PORT]...]",
    .summary = "change which hosts a workspace may reach, also while it runs",
    .details = "Without a host, it lists the rules. A change lasts until the workspace is reset.",
    .example = "hutch allow chat-42 example.com '*.example.com' git.example.com:22",
    .flags =
        (const Flag[]){
            {"deny", NULL, "refuse these hosts, and end the connections to them"},
            {"remove", NULL, "take back rules that this command added"},
            {"json", NULL, "print the rules as JSON"},
            {0},
        },
    .min_words = 1,
    .max_words = -1,
    .run = run_allow,
};
