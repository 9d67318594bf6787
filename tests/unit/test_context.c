#include "unit.h"

#include "tools/context/front_matter.h"
#include "tools/context/offload.h"

static json_t *parse(const char *text, Error *err)
{
    return skill_file_parse(text, strlen(text), "SKILL.md", err);
}

TEST(a_skill_reads_the_same_however_it_is_written)
{
    static const char *const files[] = {
        "---\nname: pdf\ndescription: 'Use: forms'\n---\nBody\n",
        "\xef\xbb\xbf---\r\nname: pdf\r\ndescription: \"Use: forms\"\r\n---\r\n\r\nBody\r\n",
        "\n--- \rname: pdf \rdescription: 'Use: forms'\r---\t\rBody\r",
        "---\n# note\ndescription: >\n  Use:\n  forms\nname: \"pdf\"\n---\nBody\n",
        "---\nname:\u00a0pdf\ndescription:\u00a0'Use: forms'\n---\nBody\n",
        "---\ndescription: Use: forms\nname: pdf\n---\nBody\n",
        "---\nname: pdf\ndescription: Use:\n forms\n---\nBody\n",
        "---\nm: &a {name: no}\ny: *a\nname: pdf\ndescription: |\n Use: forms\n---\nBody\n",
    };
    for (size_t index = 0; index < COUNT(files); index++) {
        Error err;
        AUTO_JSON json_t *skill = parse(files[index], &err);
        if (!skill)
            fail_msg("file %zu: %s\n", index, err.message);
        assert_string_equal(json_get_text(skill, "name"), "pdf");
        assert_string_equal(json_get_text(skill, "description"), "Use: forms");
        assert_string_equal(json_get_text(skill, "body"), "Body\n");
    }
}

TEST(a_fault_in_a_skill_is_named)
{
    static const char *const cases[][2] = {
        {"", "does not start with front matter"},
        {"---\nname: a\n", "no closing line"},
        {"---\n---\n", "no description"},
        {"---\nname: a\ndescription: null\n---\n", "no description"},
        {"---\n- a\n---\n", "line 2: front matter has lines like"},
        {"---\ndescription: [a]\n---\n", "description must be text"},
        {"\n---\nname: a\nname: b\n---\n", "line 4: \"name\" is given twice"},
        {"---\ndescription: a\nname: b: c\n---\n", "line 3: "},
        {"---\ndescription: caf\xe9 au lait\n---\n", "UTF-8"},
        {"---\ndescription: a\nname: a/b\n---\n", "cannot be the name"},
        {"---\ndescription: a\nname: \"a\\0b\"\n---\n", "cannot be the name"},
        {"---\nx: [[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]\n---\n",
         "nested too deeply"},
    };
    for (size_t index = 0; index < COUNT(cases); index++) {
        Error err;
        AUTO_JSON json_t *skill = parse(cases[index][0], &err);
        if (skill)
            fail_msg("case %zu was accepted\n", index);
        assert_contains(err.message, cases[index][1]);
    }
}

TEST(any_front_matter_gives_a_usable_skill_or_an_error)
{
    static const char *const pieces[] = {"\nname: ", "\ndescription: ",
                                         "a",        "a",
                                         " ",        "\n ",
                                         "/",        "[",
                                         "{",        "\"",
                                         ":",        "&x ",
                                         "*x",       "? ",
                                         "\xff",     "\n...\n",
                                         ">",        "- "};
    size_t accepted = 0;
    for (int round = 0; round < 20000; round++) {
        AUTO_BUF Buf middle = {0};
        AUTO_BUF Buf text = {0};
        random_text(&middle, pieces, COUNT(pieces), 8);
        buf_printf(&text, "---\n%s\n---\n", buf_text(&middle));
        Error err = {0};
        AUTO_JSON json_t *skill = parse(text.data, &err);
        accepted += skill != NULL;
        if (!skill)
            assert_string_equal(err.code, "skill");
        else
            assert_true(json_get_text(skill, "description")[0] &&
                        skill_check_name(json_get_text(skill, "name") ?: "a", &err) == 0);
    }
    assert_true(accepted > 100);
}

TEST(each_id_has_a_plain_file_name_of_its_own)
{
    static const char *const pieces[] = {".", "/", "%", "%2F", "a", "+", "-", "\xff", "\n"};
    AUTO_JSON json_t *owners = json_object();
    for (int round = 0; round < 5000; round++) {
        AUTO_BUF Buf id = {0};
        AUTO_BUF Buf name = {0};
        random_text(&id, pieces, COUNT(pieces), round % 2 ? 3 : 200);
        if (id.size == 0)
            continue;
        offload_add_name(&name, id.data);
        assert_true(name.size <= 160 && !strchr(".-", name.data[0]) && !strpbrk(name.data, "/\n"));
        AUTO_JSON json_t *owner = json_exact(id.data);
        assert_true(json_equal(json_object_get(owners, name.data) ?: owner, owner));
        json_object_set(owners, name.data, owner);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_skill_reads_the_same_however_it_is_written),
        cmocka_unit_test(a_fault_in_a_skill_is_named),
        cmocka_unit_test(any_front_matter_gives_a_usable_skill_or_an_error),
        cmocka_unit_test(each_id_has_a_plain_file_name_of_its_own),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
