#include "cli/policy/subcommands.h"

static int run_schema(const Arguments *arguments UNUSED, Error *err)
{
    AUTO_JSON json_t *schema = options_schema();
    return schema ? print_json(schema, err) : fail_memory(err);
}

const Subcommand schema_subcommand = {
    .name = "schema",
    .usage = "",
    .summary = "print the JSON Schema of a policy file",
    .example = "hutch schema > policy.schema.json",
    .run = run_schema,
};
