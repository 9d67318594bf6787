#include "unit.h"

#include "../support/config_merge.h"

static void assert_passed(const ConfigMerge *merge, const char *wanted, const char *held_key)
{
    AUTO_ARENA Arena arena = {0};
    AUTO_BUF Buf passed = {0};
    AUTO_BUF Buf whole = {0};
    AUTO_VEC Strings held = {0};
    config_merge(&arena, merge, &passed, &whole, &held);
    assert_string_equal(buf_text(&passed), wanted);
    assert_int_equal(held.count, held_key != NULL);
    assert_true(!held_key || strings_contain(&held, held_key));
}

TEST(tracking_passes_and_a_pager_is_held)
{
    ConfigMerge merge = {"", "[core]\npager = x\n[branch \"a\"]\nremote = origin\n", "# mine\n"};
    assert_passed(&merge, "# mine\n[branch \"a\"]\n\tremote = origin\n", "core.pager");
}

/* Lines that a change may land beside, in the forms that git takes. */
static void add_random_lines(Buf *out, size_t most)
{
    static const char *const pieces[] = {
        "[core]\n",
        "[core]",
        "[core] # note\n",
        "[remote \"o\"]\n",
        "[remote.o]",
        "[branch \"a\"]\r\n",
        "[branch \"a]\\\"\"]\n",
        "[alias]\n",
        "[user]\n",
        "\trepositoryformatversion = 0\n",
        "sparseCheckout\n",
        "\tpager = less\n",
        "\tworktree = ..\n",
        "\turl = https://example.com/a\n",
        "\turl = ext::sh\n",
        "\tfetch = a ; b\n",
        "\tfetch = \"x\\n[core]\\npager = y\"\n",
        "\tmerge = a\\\n b\n",
        "\tremote = o\r\n",
        "\tname = x",
        "\tdescription = a\\",
        "; note\\\n",
        "\n",
    };
    AUTO_BUF Buf lines = {0};
    random_text(&lines, pieces, COUNT(pieces), most);
    buf_puts(out, buf_text(&lines));
}

/* Replaces a run of lines, so that most of the two texts is the same. */
static void edit_randomly(Buf *out, const Buf *base)
{
    const char *text = buf_text(base);
    const char *from = text + random_below(base->size + 1);
    from = strchrnul(from, '\n');
    from += *from == '\n';
    const char *to = strchrnul(from + random_below(strlen(from) + 1), '\n');
    buf_add(out, text, (size_t)(from - text));
    add_random_lines(out, 3);
    buf_puts(out, random_below(2) ? from : to);
}

TEST(only_allowed_changes_pass_and_none_is_lost)
{
    for (int round = 0; round < 20000; round++) {
        AUTO_ARENA Arena arena = {0};
        AUTO_BUF Buf base = {0};
        AUTO_BUF Buf theirs = {0};
        AUTO_BUF Buf host = {0};
        add_random_lines(&base, 10);
        edit_randomly(&theirs, &base);
        edit_randomly(&host, &base);
        ConfigMerge merge = {buf_text(&base), buf_text(&theirs),
                             buf_text(round % 2 ? &host : &base), (MergeTrust)(round % 3),
                             round % 5 == 0 ? ".." : NULL};
        const char *fault = config_merge_fault(&arena, &merge);
        if (fault)
            fail_msg("%s:\n%s\n--\n%s\n--\n%s\n", fault, merge.base, merge.theirs, merge.host);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tracking_passes_and_a_pager_is_held),
        cmocka_unit_test(only_allowed_changes_pass_and_none_is_lost),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
