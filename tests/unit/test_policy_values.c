/* Values as people write them, and a policy's way through JSON and back. */
#include "unit.h"

#include "policy/file.h"
#include "policy/quantity.h"

typedef int Parser(const char *text, uint64_t *out, Error *err);

static void expect(Parser *parse, const char *text, uint64_t expected)
{
    Error err;
    uint64_t number = 0;
    if (parse(text, &number, &err) < 0)
        fail_msg("%s: %s\n", text, err.message);
    assert_int_equal(number, expected);
}

TEST(quantities_read_as_people_write_them)
{
    expect(size_parse, "512M", 512 * MIB);
    expect(size_parse, "512MB", 512 * MIB);
    expect(size_parse, "512 mib", 512 * MIB);
    expect(size_parse, "1.5GiB", 1536 * MIB);
    expect(size_parse, "4096", 4096);
    expect(size_parse, "1024T", GIB << 20);
    expect(time_parse, "30", 30000000);
    expect(time_parse, "0.5", 500000);
    expect(time_parse, ".25s", 250000);
    expect(time_parse, "5m", 300000000);
    expect(time_parse, "10ms", 10000);
    expect(time_parse, "1.5h", 5400000000);
    expect(count_parse, "64", 64);
}

TEST(zero_garbage_and_overflow_are_refused)
{
    static const char *const texts[] = {
        "",
        "0",
        "0.0",
        "-1",
        "+1",
        ".",
        "1..2",
        "1,5",
        "1e3",
        "0x10",
        "nan",
        "inf",
        "1 2",
        " 1",
        "1x",
        "0.0000001",
        "18446744073709551617",
    };
    Parser *const parsers[] = {size_parse, time_parse, count_parse};
    for (size_t i = 0; i < COUNT(texts); i++)
        for (size_t j = 0; j < COUNT(parsers); j++) {
            Error err;
            uint64_t number;
            if (parsers[j](texts[i], &number, &err) == 0)
                fail_msg("\"%s\" was taken by parser %zu\n", texts[i], j);
        }
}

TEST(a_printed_quantity_reads_back)
{
    for (int round = 0; round < 2000; round++) {
        uint64_t number = (uint64_t)(1 + random_below(5000)) << random_below(32);
        expect(size_parse, size_text(number).text, number);
        expect(time_parse, time_text(number).text, number);
    }
}

TEST(an_unknown_option_gets_the_nearest_name)
{
    Error err;
    assert_int_equal(option_find("idle-timeout", true, &err), OPT_IDLE_TIMEOUT);
    assert_int_equal(option_find("idle_timeout", false, &err), OPT_IDLE_TIMEOUT);
    assert_int_equal(option_find("--alow-host", true, &err), -1);
    assert_contains(err.fix, "--allow-host");
    assert_int_equal(option_find("Timeout", false, &err), -1);
    assert_contains(err.fix, "\"timeout\"");
}

static void add_random_value(Policy *policy)
{
    static const char *const plain[] = {"true", "false", "host", "native", "off", "7", "1.5"};
    AUTO_BUF Buf text = {0};
    AUTO_BUF Buf second = {0};
    random_awkward_text(&text, 6);
    random_awkward_text(&second, 6);
    OptionId id = (OptionId)random_below(OPT_COUNT);
    bool two = options[id].type == VALUE_PATH_PAIR || (id == OPT_OVERLAY && random_below(2));
    Error err;
    /* Many of these do not suit the option, and are refused. */
    if (policy_add(policy, id,
                   random_below(2) ? buf_text(&text) : plain[random_below(COUNT(plain))],
                   two ? arena_printf(&policy->arena, "/%s", buf_text(&second)) : NULL, "/base",
                   &err) == 0 &&
        id == OPT_TMPFS) {
        policy->values[id].items[0].number = random_below(3) * MIB;
        policy->values[id].items[0].mode = (int)random_below(01000) - 1;
    }
}

static void assert_same_value(OptionId id, const Value *a, const Value *b)
{
    ValueType type = options[id].type;
    if (type != VALUE_FLAG && type != VALUE_SIZE && type != VALUE_TIME && type != VALUE_COUNT)
        assert_string_equal(a->text, b->text);
    assert_string_equal(a->second ?: "none", b->second ?: "none");
    assert_int_equal(a->number, b->number);
    assert_int_equal(a->mode, b->mode);
}

TEST(a_policy_survives_json_byte_for_byte)
{
    for (int round = 0; round < 200; round++) {
        CLEANUP(policy_release) Policy *policy = policy_new();
        CLEANUP(policy_release) Policy *copy = policy_new();
        for (int count = 0; count < 60; count++)
            add_random_value(policy);
        AUTO_JSON json_t *json = policy_to_json(policy);
        AUTO_BUF Buf text = {0};
        json_add(&text, json, false);
        Error err;
        if (policy_add_document(copy, text.data, text.size, "stored", "/elsewhere", &err) < 0)
            fail_msg("%s\n", err.message);
        assert_true(policy->total > 10);
        for (int id = 0; id < OPT_COUNT; id++) {
            assert_int_equal(copy->values[id].count, policy->values[id].count);
            for (size_t at = 0; at < policy->values[id].count; at++)
                assert_same_value(id, &policy->values[id].items[at], &copy->values[id].items[at]);
        }
    }
}

TEST(a_document_with_a_mistake_adds_nothing)
{
    CLEANUP(policy_release) Policy *policy = policy_new();
    const char *text = "{\"read\": [\"/a\"], \"memory\": []}";
    Error err;
    assert_int_equal(policy_add_document(policy, text, strlen(text), "p", NULL, &err), -1);
    assert_contains(err.message, "p:1:18: \"memory\"");
    assert_int_equal(policy->total, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(quantities_read_as_people_write_them),
        cmocka_unit_test(zero_garbage_and_overflow_are_refused),
        cmocka_unit_test(a_printed_quantity_reads_back),
        cmocka_unit_test(an_unknown_option_gets_the_nearest_name),
        cmocka_unit_test(a_policy_survives_json_byte_for_byte),
        cmocka_unit_test(a_document_with_a_mistake_adds_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
