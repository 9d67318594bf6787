/* What a subcommand accepts, as --help, the man pages and completion all present it. */
#pragma once

#include "cli/cli.h"

typedef struct {
    const char *name;        /* with the dashes */
    const char *placeholder; /* NULL for a switch */
    const char *help;
    const char *area;
    const Option *option; /* NULL unless it is one of the policy's */
} FlagEntry;

/* One way to call a subcommand. */
typedef struct {
    const char *usage; /* what follows its name */
    const char *help;
} Form;

typedef struct {
    Arena arena;
    VEC(FlagEntry) flags; /* its own, then the policy's; those of one area are together */
    /* The lines of its details that read "  VERB OPERAND...  what it does". */
    VEC(Form) verbs;
    Strings prose; /* the other lines of its details */
} Syntax;

int syntax_of(const Subcommand *subcommand, Syntax *out, Error *err);
void syntax_free(Syntax *syntax);

#define AUTO_SYNTAX CLEANUP(syntax_free)

/* NULL if it has none of that name. */
const FlagEntry *syntax_flag(const Syntax *syntax, const char *name);
/*
 * The placeholder of an operand, by its place in a usage such as "NAME [--json] [PATH...]".
 * "" if there is no such operand.
 */
const char *syntax_operand(Arena *arena, const char *usage, size_t place);
