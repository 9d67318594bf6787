#include "cli/hints.h"

#include "cli/syntax.h"
#include "policy/network/rule.h"
#include "workspace/store.h"

enum {
    MOST_NAMED = 5
};

static const struct {
    const char *words; /* each between spaces */
    const char *hint;
} habits[] = {
    {" shell sh attach enter ", "hutch run -- bash, or in a workspace: hutch exec NAME -- bash"},
    {" start up new init ", "hutch create NAME; one that is stopped starts at its next command"},
    {" status ", "hutch ls lists the workspaces, and hutch diff NAME --stat the changes of one"},
    {" remove delete destroy ", "hutch rm NAME"},
    {" -V ", "hutch --version"},
    {" -i -t -it -ti --tty --interactive ", "none is needed: input and the terminal are passed on"},
    {" --rm ", "none is needed: the sandbox of `hutch run` ends with its command"},
    {" -v --volume --bind ", "--read PATH, --write PATH, --mount SRC DEST or --mount-rw SRC DEST"},
    {" -e ", "--env NAME[=VALUE]"},
    {" -p ", "--publish [HOSTPORT:]PORT"},
    {" -c ", "for a shell's command line: -- sh -c 'LINE'"},
};

const char *hint_for_habit(const char *word)
{
    AUTO_ARENA Arena arena = {0};
    const char *spaced = arena_printf(&arena, " %s ", word);
    for (size_t i = 0; !arena.failed && i < COUNT(habits); i++)
        if (strstr(habits[i].words, spaced))
            return habits[i].hint;
    return NULL;
}

static void add_workspaces(Buf *out, Arena *arena)
{
    Error ignored;
    AUTO_VEC Strings names = {0};
    if (store_list(NULL, arena, &names, &ignored) < 0)
        return;
    buf_puts(out, names.count ? "; the workspaces are " : "; there is no workspace yet");
    for (size_t i = 0; i < MIN(names.count, MOST_NAMED); i++)
        buf_printf(out, "%s%s", i ? ", " : "", names.items[i]);
    buf_puts(out, names.count > MOST_NAMED ? " and the others of `hutch ls`" : "");
}

int hint_missing_operand(const Subcommand *subcommand, size_t given, Error *err)
{
    AUTO_ARENA Arena arena = {0};
    AUTO_BUF Buf choices = {0};
    const char *operand = syntax_operand(&arena, subcommand->usage, given);
    if (same(operand, "NAME") && !same(subcommand->name, "create"))
        add_workspaces(&choices, &arena);
    fail(err, "usage", "`hutch %s` needs %s%s", subcommand->name,
         *operand ? operand : "more arguments", buf_text(&choices));
    return with_fix(err, "hutch %s %s", subcommand->name, subcommand->usage);
}

void hint_localhost(const char *rule)
{
    Error ignored;
    Endpoint host;
    if (rule_parse_endpoint(rule, &host, &ignored) == 0 && same(host.name, "localhost"))
        print_note("inside, localhost is the sandbox itself; the rule 127.0.0.1:PORT reaches a "
                   "server on this machine");
}
