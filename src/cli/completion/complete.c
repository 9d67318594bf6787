/* Finds out what the word at the cursor is, by reading the line as arguments.c would. */
#include "cli/completion/candidates.h"
#include "cli/completion/commands.h"
#include "cli/subcommands.h"
#include "cli/syntax.h"
#include "cli/workspace/commands.h"
#include "workspace/operation.h"

typedef struct {
    const Subcommand *subcommand;
    Syntax syntax;
    Strings operands;
    const FlagEntry *flag; /* the last one, which still lacks `values_due` */
    int values_due;
    bool flags_ended;
} Line;

static void line_free(Line *line)
{
    syntax_free(&line->syntax);
    vec_free(&line->operands);
}

static bool is_flag(const Line *line, const char *word)
{
    return !line->flags_ended && word[0] == '-';
}

static bool starts_command(const Line *line, const char *word)
{
    int most = line->subcommand->max_words;
    bool has_all_words = most >= 0 && line->operands.count >= (size_t)most;
    return line->subcommand->takes_command && line->values_due == 0 && !is_flag(line, word) &&
           (line->flags_ended || has_all_words);
}

static const FlagEntry *flag_in(Line *line, const char *word)
{
    return syntax_flag(&line->syntax, arena_slice(&line->syntax.arena, word, strcspn(word, "=")));
}

static int count_values(const FlagEntry *flag)
{
    if (!flag || !flag->placeholder)
        return 0;
    return flag->option && flag->option->type == VALUE_PATH_PAIR ? 2 : 1;
}

static void read_word(Line *line, const char *word)
{
    if (is_flag(line, word) && same(word, "--")) {
        line->flags_ended = true;
        line->values_due = 0;
    } else if (line->values_due > 0) {
        line->values_due--;
    } else if (is_flag(line, word) && word[1]) {
        line->flag = flag_in(line, word);
        line->values_due = MAX(0, count_values(line->flag) - (strchr(word, '=') != NULL));
    } else {
        vec_push(&line->operands, word);
    }
}

static void offer_value(Candidates *candidates, const FlagEntry *flag)
{
    if (!flag || !flag->placeholder)
        return;
    bool is_variable = flag->option && flag->option->type == VALUE_VARIABLE;
    candidates_add_for(candidates, is_variable ? "NAME[=VALUE]" : flag->placeholder);
}

static void offer_flags(Candidates *candidates, const Line *line)
{
    vec_each (flag, &line->syntax.flags)
        candidates_add(candidates, flag->name, flag->help);
    candidates_add(candidates, "--help", "show the options and an example");
}

static void offer_operand_of(Candidates *candidates, const Line *line, const char *usage)
{
    Arena *arena = &candidates->arena;
    for (size_t i = 0; i < line->operands.count; i++)
        if (same(syntax_operand(arena, usage, i), "NAME"))
            candidates->workspace = line->operands.items[i];
    candidates_add_for(candidates, syntax_operand(arena, usage, line->operands.count));
}

static void offer_operand(Candidates *candidates, const Line *line)
{
    if (line->operands.count == 0 || line->syntax.verbs.count == 0) {
        offer_operand_of(candidates, line, line->subcommand->usage ?: "");
        return;
    }
    vec_each (verb, &line->syntax.verbs)
        if (same(syntax_operand(&candidates->arena, verb->usage, 0), line->operands.items[0]))
            offer_operand_of(candidates, line, verb->usage);
}

static void offer_at_cursor(Candidates *candidates, Line *line, const char *word)
{
    if (line->values_due > 0)
        offer_value(candidates, line->flag);
    else if (is_flag(line, word) && strchr(word, '='))
        offer_value(candidates, flag_in(line, word));
    else if (is_flag(line, word))
        offer_flags(candidates, line);
    else
        offer_operand(candidates, line);
}

static bool takes_runs(const Subcommand *subcommand)
{
    const Operation *operation = operation_find(subcommand->name);
    return operation ? operation->traits & REACHES_RUNS : subcommand == &answer_subcommand;
}

/* The subcommand's name comes first, and at least one word follows. */
static int offer_arguments(Candidates *candidates, const char *const *words, Error *err)
{
    Error ignored;
    CLEANUP(line_free) Line line = {.subcommand = subcommand_find(words[0], &ignored)};
    if (!line.subcommand)
        return 0;
    if (syntax_of(line.subcommand, &line.syntax, err) < 0)
        return -1;
    candidates->takes_runs = takes_runs(line.subcommand);
    for (size_t i = 1; words[i]; i++) {
        if (starts_command(&line, words[i])) {
            candidates->kind = arena_printf(&candidates->arena, "command %zu", i + 1);
            break;
        }
        if (words[i + 1])
            read_word(&line, words[i]);
        else
            offer_at_cursor(candidates, &line, words[i]);
    }
    return 0;
}

static int offer(Candidates *candidates, const char *const *words, Error *err)
{
    if (!words[1] && words[0][0] == '-') {
        candidates_add(candidates, "--help", "list the commands");
        candidates_add(candidates, "--version", "print the version");
    } else if (!words[1] || (same(words[0], "help") && !words[2])) {
        candidates_add_for(candidates, "COMMAND");
    } else {
        return offer_arguments(candidates, words, err);
    }
    return 0;
}

static int complete(const Arguments *arguments, Error *err)
{
    CLEANUP(candidates_free) Candidates candidates = {.kind = "words"};
    if (offer(&candidates, arguments->command ?: (const char *const[]){"", NULL}, err) < 0)
        return -1;
    if (candidates.lines.failed || candidates.arena.failed)
        return fail_memory(err);
    AUTO_BUF Buf answer = {0};
    buf_printf(&answer, "%s\n%s", candidates.kind, buf_text(&candidates.lines));
    return print_text(&answer, err);
}

const Subcommand complete_subcommand = {
    .name = "complete",
    .usage = "-- WORD...",
    .takes_command = true,
    .run = complete,
};
