#include "cli/arguments.h"
#include "cli/subcommands.h"

enum {
    HELP_COLUMN = 30,
    LINE_WIDTH = 100,
};

static void add_wrapped(Buf *out, const char *text)
{
    size_t column = HELP_COLUMN;
    while (*(text += strspn(text, " "))) {
        size_t length = strcspn(text, " ");
        if (column > HELP_COLUMN && column + 1 + length > LINE_WIDTH) {
            buf_printf(out, "\n%*s", HELP_COLUMN, "");
            column = HELP_COLUMN;
        }
        buf_printf(out, "%s%.*s", column > HELP_COLUMN ? " " : "", (int)length, text);
        column += length + (column > HELP_COLUMN);
        text += length;
    }
    buf_putc(out, '\n');
}

static void add_entry(Buf *out, const char *dashes, const char *name, const char *placeholder,
                      const char *help)
{
    size_t start = out->size;
    buf_printf(out, "  %s%s %s", dashes, name, placeholder ?: "");
    size_t width = out->size - start;
    if (width >= HELP_COLUMN) {
        buf_putc(out, '\n');
        width = 0;
    }
    buf_printf(out, "%*s", (int)(HELP_COLUMN - width), "");
    add_wrapped(out, help);
}

static void add_options(Buf *out, const Subcommand *subcommand)
{
    const char *area = "";
    for (OptionId id = 0; id < OPT_COUNT; id++) {
        if (!takes_option(subcommand, id))
            continue;
        if (!same(area, options[id].area))
            buf_printf(out, "\n%s:\n", options[id].area);
        area = options[id].area;
        add_entry(out, "", option_flag(id).text, options[id].placeholder, options[id].help);
    }
    if (subcommand->policy < TAKES_RUN_POLICY)
        return;
    buf_puts(out, "\nFile:\n");
    add_entry(out, "--", "policy", "FILE", "read these options from JSON; flags add to it");
}

void help_add(Buf *out, const Subcommand *subcommand)
{
    buf_printf(out, "Usage: hutch %s %s\n", subcommand->name, subcommand->usage ?: "");
    if (subcommand->summary)
        buf_printf(out, "\n%s\n", subcommand->summary);
    if (subcommand->details)
        buf_printf(out, "\n%s%s", subcommand->details,
                   ends_with(subcommand->details, "\n") ? "" : "\n");
    if (subcommand->example)
        buf_printf(out, "\nExample:\n  %s\n", subcommand->example);
    if (subcommand->flags)
        buf_puts(out, "\nOptions:\n");
    for (const Flag *flag = subcommand->flags; flag && flag->name; flag++)
        add_entry(out, "--", flag->name, flag->placeholder, flag->help);
    add_options(out, subcommand);
}

void help_add_overview(Buf *out)
{
    buf_puts(out, "hutch runs the code that an LLM agent writes where it can do no harm.\n\n"
                  "Usage: hutch COMMAND [OPTIONS]\n\nExample:\n  hutch run -- make test\n\n"
                  "Commands:\n");
    const Subcommand *entry;
    for (size_t i = 0; (entry = subcommand_at(i)); i++)
        if (entry->summary)
            buf_printf(out, "  %-11s %s\n", entry->name, entry->summary);
    buf_puts(out, "\nEach has its own --help. `hutch --version` prints the version.\n");
}
