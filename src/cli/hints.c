#include "cli/hints.h"

#include "cli/here.h"
#include "cli/syntax.h"
#include "workspace/network.h"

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

static const struct {
    const char *subcommand;
    const char *flags; /* each between spaces */
    const char *hint;
} own_habits[] = {
    {"logs", " -f ", "--follow"},
    {"logs", " -n --tail ", "pipe it into tail"},
    {"kill", " -s -9 -KILL -TERM -INT -HUP ", "--signal SIGNAL"},
    {"exec", " -d ", "--detach"},
    {"cp", " -r -R -a --recursive ", "none is needed: a folder is copied whole"},
    {"rm", " -f -r -rf --force ", "none is needed: a running workspace is stopped first"},
};

static bool is_among(const char *word, const char *words)
{
    size_t length = strlen(word);
    for (const char *at = words; length && (at = strstr(at + 1, word));)
        if (at[-1] == ' ' && at[length] == ' ')
            return true;
    return false;
}

const char *hint_for_habit(const char *word)
{
    for (size_t i = 0; i < COUNT(habits); i++)
        if (is_among(word, habits[i].words))
            return habits[i].hint;
    return NULL;
}

const char *hint_for_flag(const Subcommand *subcommand, const char *flag)
{
    for (size_t i = 0; i < COUNT(own_habits); i++)
        if (same(subcommand->name, own_habits[i].subcommand) && is_among(flag, own_habits[i].flags))
            return own_habits[i].hint;
    return subcommand->policy == TAKES_NO_POLICY ? NULL : hint_for_habit(flag);
}

/* Returns false, and adds nothing, if there is none. */
static bool add_workspaces(Buf *out)
{
    Error ignored;
    AUTO_ARENA Arena arena = {0};
    AUTO_VEC Strings names = {0};
    if (store_list(NULL, &arena, &names, &ignored) < 0)
        return false;
    for (size_t i = 0; i < MIN(names.count, MOST_NAMED); i++)
        buf_printf(out, "%s%s", i ? ", " : "the workspaces are ", names.items[i]);
    buf_puts(out, names.count > MOST_NAMED ? " and the others of `hutch ls`" : "");
    return names.count > 0;
}

int hint_missing_operand(const Subcommand *subcommand, const Strings *given, Error *err)
{
    AUTO_ARENA Arena arena = {0};
    AUTO_BUF Buf choices = {0};
    const char *operand = syntax_operand(&arena, subcommand->usage, given->count);
    if (same(operand, "NAME") && !same(subcommand->name, "create") && !add_workspaces(&choices))
        buf_puts(&choices, "there is no workspace yet");
    else if (same(operand, "JOB"))
        buf_printf(&choices, "`hutch ps %s` lists them", given->items[0]);
    else if (same(operand, "TAG"))
        buf_printf(&choices, "`hutch snapshot %s` lists them", given->items[0]);
    fail(err, "usage", "`hutch %s` needs %s%s%s", subcommand->name,
         *operand ? operand : "more arguments", choices.size ? "; " : "", buf_text(&choices));
    bool is_review = is_among(subcommand->name, " apply discard ");
    const char *likely = is_review ? here_find_cow(&arena) : NULL;
    return with_fix(err, "hutch %s %s", subcommand->name, likely ?: subcommand->usage);
}

void hint_other_workspaces(Error *err)
{
    AUTO_BUF Buf fix = {0};
    if (!same(err->code, "no_workspace") || !err->fix[0] || !add_workspaces(&fix))
        return;
    buf_printf(&fix, "; for a new one: %s", err->fix);
    error_set_fix(err, "%s", buf_text(&fix));
}

void hint_localhost(const char *text)
{
    AUTO_ARENA Arena arena = {0};
    const char *hint = localhost_hint(&arena, text);
    if (hint)
        print_note("%s", hint);
}
