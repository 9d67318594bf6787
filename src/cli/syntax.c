#include "cli/syntax.h"

#include "cli/arguments.h"

static void add_flags(Syntax *syntax, const Subcommand *subcommand)
{
    for (const Flag *flag = subcommand->flags; flag && flag->name; flag++) {
        const char *name = arena_printf(&syntax->arena, "--%s", flag->name);
        vec_push(&syntax->flags, (FlagEntry){name, flag->placeholder, flag->help, "Options"});
    }
    for (OptionId id = 0; id < OPT_COUNT; id++) {
        const Option *option = &options[id];
        if (takes_option(subcommand, id))
            vec_push(&syntax->flags,
                     (FlagEntry){arena_copy(&syntax->arena, option_flag(id).text),
                                 option->placeholder, option->help, option->area, option});
    }
    if (subcommand->policy < TAKES_RUN_POLICY)
        return;
    vec_push(&syntax->flags,
             (FlagEntry){"--profile", "PROFILE",
                         "start from a named policy, such as claude (default: $HUTCH_PROFILE)",
                         "Policy file"});
    vec_push(&syntax->flags,
             (FlagEntry){"--policy", "FILE", "read these options from JSON; flags add to it",
                         "Policy file"});
}

static void add_line(Syntax *syntax, const char *line)
{
    const char *usage = line + strspn(line, " ");
    const char *gap = usage > line ? strstr(usage, "  ") : NULL;
    if (gap)
        vec_push(&syntax->verbs, (Form){arena_slice(&syntax->arena, usage, (size_t)(gap - usage)),
                                        gap + strspn(gap, " ")});
    else if (*line || syntax->prose.count > 0)
        vec_push(&syntax->prose, line);
}

int syntax_of(const Subcommand *subcommand, Syntax *out, Error *err)
{
    *out = (Syntax){0};
    add_flags(out, subcommand);
    for (const char *at = subcommand->details ?: ""; *at; at += *at == '\n') {
        size_t length = strcspn(at, "\n");
        add_line(out, arena_slice(&out->arena, at, length));
        at += length;
    }
    bool failed = out->arena.failed || out->flags.failed || out->verbs.failed || out->prose.failed;
    return failed ? fail_memory(err) : 0;
}

void syntax_free(Syntax *syntax)
{
    vec_free(&syntax->flags);
    vec_free(&syntax->verbs);
    vec_free(&syntax->prose);
    arena_free(&syntax->arena);
}

const FlagEntry *syntax_flag(const Syntax *syntax, const char *name)
{
    vec_each (flag, &syntax->flags)
        if (same(flag->name, name))
            return flag;
    return NULL;
}

static bool stands_for_flags(const char *at)
{
    return starts_with(at, "[-") || starts_with(at, "[POLICY]") || starts_with(at, "[OPTIONS]");
}

static const char *past_brackets(const char *at)
{
    int depth = 0;
    do
        depth += (*at == '[') - (*at == ']');
    while (*++at && depth > 0);
    return at;
}

const char *syntax_operand(Arena *arena, const char *usage, size_t place)
{
    for (const char *at = usage; *(at += strspn(at, " ]")) && *at != '-';) {
        if (stands_for_flags(at)) {
            at = past_brackets(at);
            continue;
        }
        at += strspn(at, "[");
        const char *word = arena_slice(arena, at, strcspn(at, " "));
        if (place-- == 0 || strstr(word, "..."))
            return arena_slice(arena, word, strcspn(word, "[]."));
        at += strcspn(at, " ");
    }
    return "";
}
