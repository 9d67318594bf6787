#include "cli/arguments.h"

#include "base/text.h"
#include "cli/hints.h"
#include "policy/file.h"
#include "policy/profile/profile.h"

typedef struct {
    const Subcommand *subcommand;
    char **next;
    Arguments *arguments;
    /* Wherever they are named, files go on top of profiles, and flags on top of both. */
    Strings profiles;
    Policy *files;
    Policy *flags;
    Arena arena;
    bool wants_help;
} Parser;

bool takes_option(const Subcommand *subcommand, OptionId id)
{
    switch (subcommand->policy) {
    case TAKES_CALL_POLICY:
        return options[id].traits & OPTION_PER_CALL;
    case TAKES_RUN_POLICY:
        return !(options[id].traits & OPTION_WORKSPACE);
    default:
        return subcommand->policy == TAKES_WHOLE_POLICY;
    }
}

static const char *take_value(Parser *parser, const char *flag, const char *attached,
                              const char *placeholder, Error *err)
{
    if (attached)
        return attached;
    if (*parser->next && !same(*parser->next, "--"))
        return *parser->next++;
    fail(err, "usage", "%s needs a value: %s %s", flag, flag, placeholder);
    return NULL;
}

static int read_own_flag(Parser *parser, const Flag *flag, const char *name, const char *value,
                         Error *err)
{
    if (!flag->placeholder && value)
        return fail(err, "usage", "%s takes no value", name);
    if (flag->placeholder && !(value = take_value(parser, name, value, flag->placeholder, err)))
        return -1;
    return vec_push(&parser->arguments->flags, (GivenFlag){flag, value}) ? 0 : fail_memory(err);
}

static int refuse_option(const Parser *parser, const char *name, Error *err)
{
    const char *subcommand = parser->subcommand->name;
    fail(err, "usage", "`hutch %s` does not take %s", subcommand, name);
    if (parser->subcommand->policy == TAKES_NO_POLICY)
        return with_fix(err, "hutch %s --help", subcommand);
    return with_fix(err, "it holds for a whole workspace: hutch create NAME %s ...", name);
}

static int refuse_unknown(const Parser *parser, const char *name, Error *err)
{
    error_set_code(err, "usage");
    const char *hint = hint_for_flag(parser->subcommand, name);
    if (hint)
        return with_fix(err, "%s", hint);
    for (const Flag *flag = parser->subcommand->flags; flag && flag->name; flag++)
        if (text_distance(name + strspn(name, "-"), flag->name) <= 2)
            return with_fix(err, "did you mean --%s?", flag->name);
    if (!err->fix[0] || parser->subcommand->policy == TAKES_NO_POLICY)
        return with_fix(err, "hutch %s --help", parser->subcommand->name);
    return -1;
}

static int read_pair(Parser *parser, OptionId id, const char *name, const char *first, Error *err)
{
    const char *second = take_value(parser, name, NULL, options[id].placeholder, err);
    if (second && policy_add(parser->flags, id, first, second, NULL, err) == 0)
        return 0;
    return strstr(first, ":/") ? with_fix(err, "put a space between the two paths, not a colon")
                               : -1;
}

static int read_option(Parser *parser, const char *name, const char *value, Error *err)
{
    int id = option_find(name, true, err);
    if (id < 0)
        return refuse_unknown(parser, name, err);
    if (!takes_option(parser->subcommand, (OptionId)id))
        return refuse_option(parser, name, err);
    const Option *option = &options[id];
    if (option->type != VALUE_FLAG &&
        !(value = take_value(parser, name, value, option->placeholder, err)))
        return -1;
    if (option->type == VALUE_PATH_PAIR)
        return read_pair(parser, (OptionId)id, name, value, err);
    return policy_add(parser->flags, (OptionId)id, value, NULL, NULL, err);
}

static int read_profile(Parser *parser, const char *attached, Error *err)
{
    const char *name = take_value(parser, "--profile", attached, "NAME", err);
    if (!name)
        return -1;
    return vec_push(&parser->profiles, arena_copy(&parser->arena, name)) ? 0 : fail_memory(err);
}

static int add_default_profile(const Parser *parser, Error *err)
{
    const char *name = getenv(PROFILE_VARIABLE);
    const Subcommand *subcommand = parser->subcommand;
    Arguments *arguments = parser->arguments;
    if (!name || !*name || parser->profiles.count > 0 || subcommand->policy < TAKES_RUN_POLICY ||
        (subcommand->skips_default_profile && subcommand->skips_default_profile(arguments)))
        return 0;
    CLEANUP(policy_release) Policy *given = arguments->policy;
    if (!(arguments->policy = policy_new()))
        return fail_memory(err);
    if (policy_add_profiles(arguments->policy, &name, 1, err) < 0)
        return with_context(err, "$" PROFILE_VARIABLE);
    return policy_merge(arguments->policy, given, err);
}

static int join_policies(const Parser *parser, Error *err)
{
    Policy *policy = parser->arguments->policy;
    const Strings *profiles = &parser->profiles;
    if ((profiles->count > 0 &&
         policy_add_profiles(policy, profiles->items, profiles->count, err) < 0) ||
        policy_merge(policy, parser->files, err) < 0 ||
        policy_merge(policy, parser->flags, err) < 0)
        return -1;
    return add_default_profile(parser, err);
}

static int read_flag(Parser *parser, const char *word, Error *err)
{
    const char *equals = strchr(word, '=');
    const char *name = equals ? arena_slice(&parser->arena, word, (size_t)(equals - word)) : word;
    const char *value = equals ? equals + 1 : NULL;
    if (same(name, "--help") || same(name, "-h")) {
        parser->wants_help = true;
        return 0;
    }
    if (!starts_with(name, "--")) {
        fail(err, "usage", "unknown option %s", name);
        return refuse_unknown(parser, name, err);
    }
    for (const Flag *flag = parser->subcommand->flags; flag && flag->name; flag++)
        if (same(name + 2, flag->name))
            return read_own_flag(parser, flag, name, value, err);
    if (same(name, "--profile") && parser->subcommand->policy >= TAKES_RUN_POLICY)
        return read_profile(parser, value, err);
    if (!same(name, "--policy") || parser->subcommand->policy < TAKES_RUN_POLICY)
        return read_option(parser, name, value, err);
    value = take_value(parser, name, value, "FILE", err);
    return value ? policy_add_file(parser->files, value, err) : -1;
}

static bool has_all_words(const Parser *parser)
{
    int most = parser->subcommand->max_words;
    return most >= 0 && parser->arguments->words.count >= (size_t)most;
}

/* Reads on after a failure, and reports the first. */
static int read_words(Parser *parser, Error *err)
{
    Error later;
    int result = 0;
    bool flags_ended = false;
    bool takes_command = parser->subcommand->takes_command;
    while (*parser->next) {
        const char *word = *parser->next;
        bool is_flag = !flags_ended && word[0] == '-' && word[1] != '\0';
        if (takes_command && !is_flag && (flags_ended || (result == 0 && has_all_words(parser))))
            break;
        parser->next++;
        if (is_flag && same(word, "--"))
            flags_ended = true;
        else if (is_flag && read_flag(parser, word, result < 0 ? &later : err) < 0)
            result = -1;
        else if (!is_flag)
            vec_push(&parser->arguments->words, word);
    }
    if (*parser->next)
        parser->arguments->command = (const char *const *)parser->next;
    return result;
}

static int check_counts(const Subcommand *subcommand, const Arguments *arguments, Error *err)
{
    size_t count = arguments->words.count;
    if (count < (size_t)subcommand->min_words)
        return hint_missing_operand(subcommand, &arguments->words, err);
    if (subcommand->max_words < 0 || count <= (size_t)subcommand->max_words)
        return 0;
    fail(err, "usage", "`hutch %s` does not expect %s", subcommand->name,
         arguments->words.items[subcommand->max_words]);
    return with_fix(err, "hutch %s %s", subcommand->name, subcommand->usage);
}

int arguments_parse(const Subcommand *subcommand, char **argv, Arguments *arguments, Error *err)
{
    *arguments = (Arguments){.verb = subcommand->name, .policy = policy_new()};
    if (subcommand->passes_on) { /* a policy file may be a pipe, which can be read only once */
        arguments->command = (const char *const *)argv;
        return 0;
    }
    CLEANUP(policy_release) Policy *flags = policy_new();
    CLEANUP(policy_release) Policy *files = policy_new();
    if (!flags || !files || !arguments->policy)
        return fail_memory(err);
    Parser parser = {.subcommand = subcommand,
                     .next = argv,
                     .arguments = arguments,
                     .files = files,
                     .flags = flags};
    int result = read_words(&parser, err);
    if (result == 0 && !parser.wants_help)
        result = arguments->words.failed ? fail_memory(err)
                                         : check_counts(subcommand, arguments, err) ?: join_policies(&parser, err);
    vec_free(&parser.profiles);
    arena_free(&parser.arena);
    return parser.wants_help ? 1 : result;
}

void arguments_free(Arguments *arguments)
{
    policy_free(arguments->policy);
    vec_free(&arguments->words);
    vec_free(&arguments->flags);
}

static const GivenFlag *last_given(const Arguments *arguments, const char *flag)
{
    for (size_t i = arguments->flags.count; i > 0; i--)
        if (same(arguments->flags.items[i - 1].flag->name, flag))
            return &arguments->flags.items[i - 1];
    return NULL;
}

bool arguments_has(const Arguments *arguments, const char *flag)
{
    return last_given(arguments, flag) != NULL;
}

const char *arguments_value(const Arguments *arguments, const char *flag)
{
    const GivenFlag *given = last_given(arguments, flag);
    return given ? given->value : NULL;
}
