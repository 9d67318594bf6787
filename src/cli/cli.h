/* What every subcommand shares: its description, its parsed arguments, and printing. */
#pragma once

#include "workspace/operation.h"

/* Which of the policy's options a subcommand takes as flags. */
typedef enum {
    TAKES_NO_POLICY,
    TAKES_CALL_POLICY, /* those with OPTION_PER_CALL */
    TAKES_RUN_POLICY,  /* all but those with OPTION_WORKSPACE, and --policy */
    TAKES_WHOLE_POLICY,
} PolicyUse;

typedef struct {
    const Flag *flag;
    const char *value;
} GivenFlag;

typedef struct {
    const char *verb; /* the name of the subcommand */
    Policy *policy;
    Strings words;              /* what is neither a flag nor the command */
    const char *const *command; /* ends with NULL; NULL if there is none */
    VEC(GivenFlag) flags;
} Arguments;

typedef struct {
    const char *name;
    const char *usage;   /* what follows the name */
    const char *summary; /* one line; NULL keeps it out of the help, as hutch's own business */
    const char *details; /* for its --help; may be NULL */
    const char *example;
    const Flag *flags; /* ends with {0}; may be NULL */
    PolicyUse policy;
    int min_words;
    int max_words;      /* -1 for any number */
    bool takes_command; /* after "--", or from the first word past max_words */
    bool passes_on;     /* nothing is parsed: `command` has it all, for another program to read */
    /* Whether $HUTCH_PROFILE is ignored, given the policy that was typed. May be NULL. */
    bool (*skips_default_profile)(const Arguments *arguments);
    /* Returns the exit status, or -1 to have the Error printed and exit with 125. */
    int (*run)(const Arguments *arguments, Error *err);
} Subcommand;

/* Each area lists its subcommands in its own folder. The lists end with NULL. */
extern const Subcommand *const policy_subcommands[];
extern const Subcommand *const workspace_subcommands[];
extern const Subcommand *const agent_subcommands[];
const Subcommand *const *operation_subcommands(void);

bool arguments_has(const Arguments *arguments, const char *flag);
/* The last value given, or NULL. */
const char *arguments_value(const Arguments *arguments, const char *flag);

/* To stdout. These fail if it cannot be written. */
int print_text(const Buf *text, Error *err);
int print_json(const json_t *value, Error *err);
/* To stderr, after "hutch: ", with control characters made harmless. */
void print_note(const char *format, ...) PRINTF(1, 2);
void print_error(const Error *err);
