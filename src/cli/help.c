#include <ctype.h>

#include "cli/subcommands.h"
#include "cli/syntax.h"

enum {
    HELP_COLUMN = 30,
    LINE_WIDTH = 100,
};

/* The line so far is `margin` wide, and so is the start of each further one. */
static void add_wrapped(Buf *out, size_t margin, const char *text)
{
    size_t column = margin;
    while (*(text += strspn(text, " "))) {
        size_t length = strcspn(text, " ");
        if (column > margin && column + 1 + length > LINE_WIDTH) {
            buf_printf(out, "\n%*s", (int)margin, "");
            column = margin;
        }
        buf_printf(out, "%s%.*s", column > margin ? " " : "", (int)length, text);
        column += length + (column > margin);
        text += length;
    }
    buf_putc(out, '\n');
}

static void add_entry(Buf *out, const char *name, const char *placeholder, const char *help)
{
    size_t start = out->size;
    buf_printf(out, "  %s%s%s", name, placeholder ? " " : "", placeholder ?: "");
    size_t width = out->size - start;
    if (width >= HELP_COLUMN - 1) {
        buf_putc(out, '\n');
        width = 0;
    }
    buf_printf(out, "%*s", (int)(HELP_COLUMN - width), "");
    add_wrapped(out, HELP_COLUMN, help);
}

static void add_details(Buf *out, const Syntax *syntax)
{
    buf_puts(out, syntax->verbs.count ? "\n" : "");
    vec_each (verb, &syntax->verbs)
        add_entry(out, verb->usage, NULL, verb->help);
    buf_puts(out, syntax->prose.count ? "\n" : "");
    vec_each (line, &syntax->prose)
        add_wrapped(out, 0, *line);
}

static void add_flags(Buf *out, const Syntax *syntax)
{
    const char *area = "";
    vec_each (flag, &syntax->flags) {
        if (!same(area, flag->area))
            buf_printf(out, "\n%s:\n", flag->area);
        area = flag->area;
        add_entry(out, flag->name, flag->placeholder, flag->help);
    }
}

int help_add(Buf *out, const Subcommand *subcommand, Error *err)
{
    AUTO_SYNTAX Syntax syntax;
    if (syntax_of(subcommand, &syntax, err) < 0)
        return -1;
    const char *usage = subcommand->usage ?: "";
    buf_printf(out, "Usage: hutch %s%s%s\n", subcommand->name, *usage ? " " : "", usage);
    if (subcommand->summary)
        buf_printf(out, "\n%c%s.\n", toupper(subcommand->summary[0]), subcommand->summary + 1);
    add_details(out, &syntax);
    if (subcommand->example)
        buf_printf(out, "\nExample:\n  %s\n", subcommand->example);
    add_flags(out, &syntax);
    return 0;
}

void help_add_overview(Buf *out)
{
    buf_puts(out, "hutch runs the code that an LLM agent writes where it can do no harm.\n\n"
                  "Usage: hutch COMMAND [OPTIONS]\n\nExample:\n  hutch run -- make test\n\n"
                  "Commands:\n");
    const Subcommand *entry;
    for (size_t i = 0; (entry = subcommand_at(i)); i++)
        if (entry->summary)
            buf_printf(out, "  %-13s %s\n", entry->name, entry->summary);
    buf_puts(out, "\nEach has its own --help. `hutch --version` prints the version.\n");
}
