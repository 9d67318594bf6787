/* The policy, from a file and from flags. */
#include "fuzz.h"

#include "cli/arguments.h"
#include "cli/subcommands.h"
#include "policy/file.h"
#include "policy/quantity.h"

STAND_IN(int, policy_add_file, Policy *policy UNUSED, const char *path, Error *err)
{
    return fail(err, "policy_file", "cannot read %s", path);
}

static void check_quantity(ValueType type, uint64_t number)
{
    Error err;
    uint64_t again = number;
    if (type == VALUE_SIZE)
        INSIST(size_parse(size_text(number).text, &again, &err) == 0);
    if (type == VALUE_TIME)
        INSIST(time_parse(time_text(number).text, &again, &err) == 0);
    INSIST(again == number);
}

static bool same_or_null(const char *a, const char *b)
{
    return a && b ? same(a, b) : a == b;
}

static void check_values(OptionId id, const Value *value, const Value *again)
{
    ValueType type = options[id].type;
    bool is_number =
        type == VALUE_FLAG || type == VALUE_SIZE || type == VALUE_TIME || type == VALUE_COUNT;
    INSIST(value->number == again->number && value->mode == again->mode);
    INSIST(is_number || same(value->text, again->text));
    INSIST(same_or_null(value->second, again->second));
    INSIST(type != VALUE_PATH || *value->text == '/');
    check_quantity(type, value->number);
}

/* A workspace stores its policy as JSON, and must get the very same one back. */
static void check_round_trip(const Policy *policy)
{
    Error err;
    AUTO_JSON json_t *stored = policy_to_json(policy);
    CLEANUP(policy_release) Policy *again = policy_new();
    check_sendable(stored);
    INSIST(policy_add_json(again, stored, "/elsewhere", &err) == 0);
    for (OptionId id = 0; id < OPT_COUNT; id++) {
        INSIST(policy->values[id].count == again->values[id].count);
        for (size_t i = 0; i < policy->values[id].count; i++)
            check_values(id, &policy->values[id].items[i], &again->values[id].items[i]);
    }
}

TARGET(policy)
{
    Error err;
    CLEANUP(policy_release) Policy *policy = policy_new();
    if (policy_add_document(policy, input->data, input->size, "policy.json", "/base", &err) == 0) {
        check_round_trip(policy);
        return;
    }
    check_error(&err);
    INSIST(policy->total == 0);
}

/* One word on each line, after the name of hutch. */
TARGET(flags)
{
    Error err;
    AUTO_ARENA Arena arena = {0};
    AUTO_VEC Strings words = input_lines(input, &arena);
    const Subcommand *subcommand = subcommand_find(words.items[0] ?: "", &err);
    CLEANUP(arguments_free) Arguments arguments = {0};
    int result =
        subcommand ? arguments_parse(subcommand, (char **)words.items + 1, &arguments, &err) : -1;
    if (result < 0)
        check_error(&err);
    if (result != 0)
        return;
    INSIST(arguments.words.count >= (size_t)subcommand->min_words);
    INSIST(arguments.words.count <= (size_t)subcommand->max_words);
    if (arguments.policy)
        check_round_trip(arguments.policy);
}
