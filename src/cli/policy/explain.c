/* `hutch explain` and `hutch schema`, which describe policies and run nothing. */
#include "policy/explain.h"

#include "backend/bwrap/options.h"
#include "backend/seatbelt/seatbelt.h"
#include "base/text.h"
#include "cli/policy/profile.h"
#include "policy/look.h"
#include "policy/network/network.h"
#include "policy/quantity.h"

#define FORMAT_NAMES "text|json|bwrap|seatbelt"

enum {
    REASON_COLUMN = 48
};

static void add_mount(Buf *out, const Mount *mount)
{
    size_t start = out->size;
    buf_printf(out, "  %-8s", explain_kind(mount));
    text_add_printable(out, mount->target);
    bool is_link = mount->kind == MOUNT_LINK;
    if (is_link || (mount_has_source(mount) && !same(mount->source, mount->target))) {
        buf_puts(out, is_link ? " -> " : " from ");
        text_add_printable(out, mount->source);
    }
    if (mount->kind == MOUNT_TMPFS)
        buf_printf(out, " (%s)", size_text(mount->size).text);
    size_t width = out->size - start;
    buf_printf(out, "%*s  %s", width < REASON_COLUMN ? (int)(REASON_COLUMN - width) : 0, "",
               mount->kind == MOUNT_PIN ? "cannot be renamed: " : "");
    text_add_printable(out, mount->reason);
    buf_putc(out, '\n');
}

/* A variable's value is never printed. */
static void add_names(Buf *out, Arena *arena, const char *title, const Strings *entries)
{
    if (entries->count == 0)
        return;
    buf_printf(out, "%-12s", title);
    vec_each (entry, entries) {
        buf_putc(out, ' ');
        text_add_printable(out, arena_slice(arena, *entry, strcspn(*entry, "=")));
    }
    buf_putc(out, '\n');
}

static void add_limits(Buf *out, const Plan *plan)
{
    buf_printf(out, "%-12s", "Limits:");
    for (int id = 0; id < OPT_COUNT; id++) {
        uint64_t number = explain_limit(plan, id);
        if (number == 0)
            continue;
        buf_printf(out, " %s ", option_flag(id).text);
        if (options[id].type == VALUE_COUNT)
            buf_printf(out, "%llu", (unsigned long long)number);
        else
            buf_puts(out, (options[id].type == VALUE_TIME ? time_text : size_text)(number).text);
    }
    buf_putc(out, '\n');
}

static void add_network(Buf *out, const Plan *plan)
{
    buf_printf(out, "%-12s %s\n", "Network:", network_mode(plan));
    AUTO_JSON json_t *rules = network_describe(plan);
    for (int id = 0; id < OPT_COUNT; id++) {
        const json_t *list = json_object_get(rules, options[id].name);
        for (size_t at = 0; at < json_array_size(list); at++) {
            const json_t *rule = json_array_get(list, at);
            buf_printf(out, "  %s ", option_flag(id).text);
            if (json_is_string(rule))
                text_add_printable(out, json_string_value(rule));
            else
                json_add(out, rule, false);
            buf_putc(out, '\n');
        }
    }
    if (json_get_text(rules, "ask_timeout"))
        buf_printf(out, "  --ask: any other host waits %s for your answer\n",
                   json_get_text(rules, "ask_timeout"));
}

static void add_paths(Buf *out, const char *heading, const Strings *paths)
{
    if (paths->count > 0)
        buf_puts(out, heading);
    vec_each (path, paths) {
        buf_puts(out, "  ");
        text_add_printable(out, *path);
        buf_putc(out, '\n');
    }
}

static void add_plan(Buf *out, Plan *plan)
{
    buf_puts(out, "Files (the deepest entry wins; nothing else is there):\n");
    vec_each (mount, &plan->mounts)
        if (!(mount->flags & MOUNT_ABSENT))
            add_mount(out, mount);
    AUTO_VEC Strings held = {0};
    vec_each (mount, &plan->mounts)
        if (mount->flags & MOUNT_ABSENT && mount->flags & MOUNT_HELD)
            vec_push(&held, mount->target);
    add_paths(out, "Held for review if a command creates them:\n", &held);
    add_paths(out, "Reported if a command creates them:\n", &plan->watched);
    buf_printf(out, "%-12s ", "Starts in:");
    text_add_printable(out, plan->cwd);
    buf_putc(out, '\n');
    add_names(out, &plan->arena, "Environment:", &plan->env);
    add_names(out, &plan->arena, "Dropped:", &plan->dropped_env);
    add_network(out, plan);
    add_limits(out, plan);
}

static void add_verdict(Buf *out, const char *subject, const char *verdict, const char *reason,
                        const char *fix)
{
    text_add_printable(out, subject);
    buf_printf(out, ": %s\n  why: ", verdict);
    text_add_printable(out, reason);
    if (fix) {
        buf_puts(out, "\n  fix: ");
        text_add_printable(out, fix);
    }
    buf_putc(out, '\n');
}

static int add_subject(Buf *out, Plan *plan, const char *subject, Error *err)
{
    if (subject_is_host(subject)) {
        AUTO_JSON json_t *host = network_explain(plan, subject, err);
        if (!host)
            return -1;
        add_verdict(out, json_get_text(host, "host"),
                    json_is_true(json_object_get(host, "allowed")) ? "allowed" : "refused",
                    json_get_text(host, "reason"), json_get_text(host, "fix"));
        return 0;
    }
    static const char *const words[2][2] = {{"no access", "writable"},
                                            {"readable, not writable", "readable and writable"}};
    PathVerdict path;
    if (explain_path(plan, subject, &path, err) < 0)
        return -1;
    add_verdict(out, path.path, words[path.readable][path.writable], path.reason, path.fix);
    return 0;
}

static int print_as_text(Plan *plan, const Strings *subjects, Error *err)
{
    AUTO_BUF Buf out = {0};
    if (subjects->count == 0)
        add_plan(&out, plan);
    vec_each (subject, subjects)
        if (add_subject(&out, plan, *subject, err) < 0)
            return -1;
    vec_each (warning, &plan->warnings)
        print_note("%s", *warning);
    return print_text(&out, err);
}

static int print_as_json(Plan *plan, const Strings *subjects, Error *err)
{
    AUTO_JSON json_t *answer = explain_json(plan, subjects, err);
    return answer ? print_json(answer, err) : -1;
}

static int print_for_backend(const char *name, Plan *plan, const Strings *subjects, Error *err)
{
    AUTO_BUF Buf out = {0};
    if (subjects->count > 0)
        return fail(err, "usage", "--format %s prints the whole plan, and takes no path or host",
                    name);
    if ((same(name, "bwrap") ? bwrap_explain(plan, &out, err) : seatbelt_explain(plan, &out, err)) <
        0)
        return -1;
    return print_text(&out, err);
}

static int run_explain(const Arguments *arguments, Error *err)
{
    const char *name = arguments_value(arguments, "format")
                           ?: arguments_has(arguments, "json") ? "json"
                                                               : "text";
    static const char *const formats[] = {"text", "json", "bwrap", "seatbelt"};
    if (!is_one_of(name, formats, COUNT(formats))) {
        fail(err, "usage", "--format %.60s is not available", name);
        return with_fix(err, "use one of " FORMAT_NAMES);
    }
    PlanContext context = {.program = arguments->command ? arguments->command[0] : NULL};
    CLEANUP(plan_release) Plan *plan = plan_compile(arguments->policy, &context, err);
    if (!plan)
        return -1;
    if (same(name, "text"))
        return print_as_text(plan, &arguments->words, err);
    if (same(name, "json"))
        return print_as_json(plan, &arguments->words, err);
    return print_for_backend(name, plan, &arguments->words, err);
}

static const Flag flags[] = {
    {"format", FORMAT_NAMES, "how to print the answer (default: text)"},
    {"json", NULL, "the same as --format json"},
    {0},
};

static const Subcommand explain_subcommand = {
    .name = "explain",
    .usage = "[POLICY] [--format " FORMAT_NAMES "] [PATH|HOST...] [-- CMD...]",
    .summary = "show what a sandbox would see, and why",
    .details = "Without a PATH or HOST it prints the whole plan. With them it says what a command\n"
               "could do with each, and which flag would change that. Nothing is run; a CMD only\n"
               "adds the toolchain that it would lead to.",
    .example = "hutch explain --read ~ ~/.ssh/config example.com",
    .flags = flags,
    .policy = TAKES_WHOLE_POLICY,
    .max_words = -1,
    .takes_command = true,
    .run = run_explain,
};

static int run_schema(const Arguments *arguments UNUSED, Error *err)
{
    AUTO_JSON json_t *schema = options_schema();
    return schema ? print_json(schema, err) : fail_memory(err);
}

static const Subcommand schema_subcommand = {
    .name = "schema",
    .usage = "",
    .summary = "print the JSON Schema of a policy file",
    .example = "hutch schema > policy.schema.json",
    .run = run_schema,
};

const Subcommand *const policy_subcommands[] = {&with_shell_subcommand, &profile_subcommand,
                                                &explain_subcommand, &schema_subcommand, NULL};
