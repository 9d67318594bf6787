#include <time.h>

#include "cli/workspace/commands.h"

typedef struct {
    char text[32];
} When;

static When time_at(const json_t *entry, const char *key)
{
    time_t seconds = (time_t)json_integer_value(json_object_get(entry, key));
    struct tm parts;
    When when = {"-"};
    if (seconds && localtime_r(&seconds, &parts))
        strftime(when.text, sizeof when.text, "%Y-%m-%d %H:%M", &parts);
    return when;
}

static void add_row(Table *table, const json_t *entry)
{
    const char *workdir = json_is_true(json_object_get(entry, "private"))
                              ? "(private)"
                              : json_get_text(entry, "workdir");
    table_add(table, "%s", json_get_text(entry, "name"));
    table_add(table, "%s", json_get_text(entry, "state"));
    table_add(table, "%s", time_at(entry, "created").text);
    if (json_object_get(entry, "expires"))
        table_add(table, "%s (kept until %s)", json_get_text(entry, "workdir"),
                  time_at(entry, "expires").text);
    else
        table_add(table, "%s",
                  workdir ?: json_get_text(json_object_get(entry, "error"), "message"));
}

static int run_ls(const Arguments *arguments, Error *err)
{
    store_sweep(NULL);
    AUTO_JSON json_t *list = workspace_list(err);
    if (!list)
        return -1;
    if (arguments_has(arguments, "json"))
        return print_json(list, err);
    Table table = table_new("NAME STATE CREATED WORKDIR");
    for (size_t i = 0; i < json_array_size(list); i++)
        add_row(&table, json_array_get(list, i));
    AUTO_BUF Buf text = {0};
    table_finish(&table, &text);
    return print_text(&text, err);
}

static const Flag flags[] = {{"json", NULL, "print the list as JSON"}, {0}};

const Subcommand ls_subcommand = {
    .name = "ls",
    .usage = "[--json]",
    .summary = "list the workspaces",
    .example = "hutch ls",
    .flags = flags,
    .run = run_ls,
};
