/* The subcommands for tools, MCP, skills, offloading and instructions, and what they share. */
#pragma once

#include "cli/cli.h"
#include "workspace/workspace.h"

extern const Subcommand call_subcommand;
extern const Subcommand mcp_subcommand;
extern const Subcommand gateway_subcommand;
extern const Subcommand skill_subcommand;
extern const Subcommand offload_subcommand;
extern const Subcommand instructions_subcommand;

/* One form of `hutch SUBCOMMAND VERB NAME OPERAND...`. */
typedef struct {
    const char *name;
    const char *usage; /* what follows NAME */
    size_t min_operands;
    size_t max_operands;
    const char *flags; /* those that it takes, each between spaces; "--" stands for a command */
    int (*run)(Sandbox *workspace, const Strings *operands, const Arguments *arguments, Error *err);
} Verb;

/* Finds the verb in a list that ends with {0}, checks its use, opens the workspace and runs it. */
int verb_run(const char *subcommand, const Verb *verbs, const Arguments *arguments, Error *err);

/* A file, a pipe, or the standard input for "-". The error has this code. */
int read_input(const char *path, Buf *out, size_t limit, const char *code, Error *err);
/* The servers of an mcpServers file. */
json_t *read_mcp_config(const char *path, Error *err);
/* A checked template for instructions. */
int read_template(const char *path, Buf *out, Error *err);
