/*
 * Runs when hutch is built, and writes its tables as scdoc(5).
 *
 *   manual                 the names of the subcommands
 *   manual command NAME    the page of one
 *   manual commands|keys   the lists in hutch(1) and hutch-policy(5)
 */
#include <ctype.h>

#include "cli/subcommands.h"
#include "cli/syntax.h"

static const char *const value_forms[] = {
    [VALUE_FLAG] = "true|false",
    [VALUE_PATH_PAIR] = "[SRC, DEST]",
};

static bool at_line_start(const Buf *out)
{
    return out->size == 0 || strchr("\n\t", out->data[out->size - 1]);
}

static void add_char(Buf *out, char c)
{
    if (strchr("\\*_+", c) || (at_line_start(out) && strchr("#-;[]|:`", c)))
        buf_putc(out, '\\');
    buf_putc(out, c);
}

/* What stands between backticks becomes bold. */
static void add_text(Buf *out, const char *text)
{
    for (; *text; text++) {
        if (*text == '`')
            buf_putc(out, '*');
        else
            add_char(out, *text);
    }
}

static void add_sentence(Buf *out, const char *text)
{
    /* As in "ls: print JSON". */
    bool starts_with_verb = text[strcspn(text, ": ")] == ':';
    add_char(out, (char)(starts_with_verb ? text[0] : toupper((unsigned char)text[0])));
    add_text(out, text + 1);
    buf_puts(out, ".\n\n");
}

/* As man-pages(7) has it: what is typed as it stands is bold, and a placeholder is underlined. */
static void add_usage(Buf *out, const char *usage)
{
    for (const char *at = usage; *at;) {
        size_t upper = strspn(at, "ABCDEFGHIJKLMNOPQRSTUVWXYZ");
        size_t lower = strspn(at, "abcdefghijklmnopqrstuvwxyz-");
        if (upper)
            buf_printf(out, "_%.*s_", (int)upper, at);
        else if (lower)
            buf_printf(out, "*%.*s*", (int)lower, at);
        else
            add_char(out, *at++);
        at += upper + lower;
    }
}

/* The start of an entry in a list. Its text follows. */
static void add_term(Buf *out, const char *name, const char *usage)
{
    buf_putc(out, '*');
    add_text(out, name);
    buf_puts(out, usage && *usage ? "* " : "*");
    add_usage(out, usage ?: "");
    buf_puts(out, "\n\t");
}

static void add_area(Buf *out, const char **last, const char *area)
{
    if (!same(*last, area))
        buf_printf(out, "## %s\n\n", area);
    *last = area;
}

static void add_description(Buf *out, const Subcommand *subcommand, const Syntax *syntax)
{
    buf_puts(out, "# DESCRIPTION\n\n");
    add_sentence(out, subcommand->summary);
    vec_each (verb, &syntax->verbs) {
        add_term(out, subcommand->name, verb->usage);
        add_sentence(out, verb->help);
    }
    vec_each (line, &syntax->prose) {
        add_text(out, *line + strspn(*line, " "));
        buf_putc(out, '\n');
    }
}

static void add_flags(Buf *out, const Syntax *syntax)
{
    const char *area = "Options";
    buf_puts(out, "\n# OPTIONS\n\n");
    add_term(out, "--help", NULL);
    add_sentence(out, "print a summary of this page");
    vec_each (flag, &syntax->flags) {
        add_area(out, &area, flag->area);
        add_term(out, flag->name, flag->placeholder);
        add_sentence(out, flag->help);
        if (flag->option && flag->option->traits & OPTION_LIST) {
            buf_resize(out, out->size - 1);
            buf_puts(out, "\tIt may be repeated.\n\n");
        }
    }
}

static void add_example(Buf *out, const char *example)
{
    buf_puts(out, "# EXAMPLE\n\n```\n");
    for (const char *at = example; *at; at++)
        buf_printf(out, "%s%c", strchr("\\`", *at) ? "\\" : "", *at);
    buf_puts(out, "\n```\n\n");
}

static int add_page(Buf *out, const char *name, Error *err)
{
    const Subcommand *subcommand = subcommand_find(name, err);
    AUTO_SYNTAX Syntax syntax = {0};
    if (!subcommand || syntax_of(subcommand, &syntax, err) < 0)
        return -1;
    buf_printf(out, "hutch-%s(1) \"hutch %s\"\n\n# NAME\n\nhutch-%s - ", name, HUTCH_VERSION, name);
    add_text(out, subcommand->summary);
    buf_printf(out, "\n\n# SYNOPSIS\n\n*hutch %s* ", name);
    add_usage(out, subcommand->usage ?: "");
    buf_puts(out, "\n\n");
    add_description(out, subcommand, &syntax);
    add_flags(out, &syntax);
    if (subcommand->example)
        add_example(out, subcommand->example);
    buf_printf(out, "# SEE ALSO\n\n*hutch*(1)%s\n",
               subcommand->policy == TAKES_NO_POLICY ? "" : ", *hutch-policy*(5)");
    return 0;
}

static void add_subcommands(Buf *out, bool names_only)
{
    const Subcommand *entry;
    for (size_t i = 0; (entry = subcommand_at(i)); i++) {
        if (entry->summary && names_only) {
            buf_printf(out, "%s\n", entry->name);
        } else if (entry->summary) {
            buf_printf(out, "*hutch-%s*(1)\n\t", entry->name);
            add_sentence(out, entry->summary);
        }
    }
}

static void add_keys(Buf *out)
{
    const char *area = "";
    AUTO_ARENA Arena arena = {0};
    for (const Option *option = options; option < options + OPT_COUNT; option++) {
        const char *form = option->type < COUNT(value_forms) ? value_forms[option->type] : NULL;
        form = form ?: option->placeholder;
        add_area(out, &area, option->area);
        add_term(out, option->name,
                 option->traits & OPTION_LIST ? arena_printf(&arena, "[%s, ...]", form) : form);
        add_sentence(out, option->help);
    }
    out->failed |= arena.failed;
}

static int print_part(int argc, char **argv, Error *err)
{
    AUTO_BUF Buf out = {0};
    if (argc == 1 || same(argv[1], "commands"))
        add_subcommands(&out, argc == 1);
    else if (same(argv[1], "keys"))
        add_keys(&out);
    else if (add_page(&out, argv[argc - 1], err) < 0)
        return -1;
    return print_text(&out, err);
}

int main(int argc, char **argv)
{
    Error err;
    if (print_part(argc, argv, &err) == 0)
        return 0;
    print_error(&err);
    return 1;
}
