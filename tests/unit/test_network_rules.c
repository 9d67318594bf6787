/* Addresses are judged here as values. Nothing in this file opens a socket. */
#include "unit.h"

#include <stdio.h>

#include "policy/network/upstream.h"
#include "policy/network/verdict.h"

#define LIST(...) ((const char *const[]){__VA_ARGS__, NULL})
#define NONE ((const char *const[]){NULL})

static Endpoint endpoint(const char *text)
{
    Endpoint found;
    if (!endpoint_parse(text, strlen(text), &found))
        fail_msg("%s is not an endpoint\n", text);
    return found;
}

static Rules rules_of(const char *const *allow, const char *const *deny)
{
    Rules rules = {0};
    Error err;
    for (; *allow; allow++)
        assert_int_equal(rules_add(&rules, *allow, false, &err), 0);
    for (; *deny; deny++)
        assert_int_equal(rules_add(&rules, *deny, true, &err), 0);
    return rules;
}

static void expect(Verdict (*judge)(const Rules *, const Endpoint *), const Rules *rules,
                   VerdictKind kind, const char *const *targets)
{
    for (; *targets; targets++) {
        Endpoint target = endpoint(*targets);
        if (judge(rules, &target).kind != kind)
            fail_msg("%s did not get verdict %d\n", *targets, kind);
    }
}

static void expect_class(AddressClass kind, const char *const *hosts)
{
    for (; *hosts; hosts++) {
        Endpoint host = endpoint(*hosts);
        if (*host.name || address_class(host.address, NULL) != kind)
            fail_msg("%s is not a %s address\n", *hosts, address_class_name(kind));
    }
}

TEST(addresses_are_classed_in_every_spelling)
{
    expect_class(ADDRESS_LOOPBACK,
                 LIST("127.0.0.1", "127.255.255.255", "127.1", "2130706433", "0x7f000001", "0X7F.1",
                      "0177.0.0.01", "127.0.0.1.", "::1", "[0:0:0:0:0:0:0:1]", "::ffff:127.0.0.1",
                      "::FFFF:7f00:1", "::127.0.0.1", "::ffff:0:127.0.0.1", "64:ff9b::7f00:1",
                      "2002:7f00:1::", "2001:0:1:2:3:4:80ff:fffe"));
    expect_class(ADDRESS_PRIVATE,
                 LIST("10.0.0.0", "10.255.255.255", "172.16.0.0", "172.31.255.255", "192.168.0.1",
                      "100.64.0.0", "100.127.255.255", "fc00::", "fdff::1", "fec0::1",
                      "::ffff:10.0.0.1", "64:ff9b::a00:1", "64:ff9b:1::1", "2002:c0a8:101::1"));
    expect_class(ADDRESS_LINK_LOCAL, LIST("169.254.0.0", "169.254.255.255", "fe80::1", "febf::1"));
    expect_class(ADDRESS_METADATA,
                 LIST("169.254.169.254", "2852039166", "0xa9.0xfe.0xa9.0xfe", "::ffff:a9fe:a9fe",
                      "64:ff9b::a9fe:a9fe", "169.254.170.2", "100.100.100.200", "168.63.129.16",
                      "192.0.0.192", "fd00:ec2::254", "fd00:ec2::23", "fd20:ce::254"));
    expect_class(ADDRESS_RESERVED, LIST("0.0.0.0", "0", "0.1.2.3", "::", "::ffff:0.0.0.0",
                                        "224.0.0.1", "255.255.255.255", "ff02::1"));
    expect_class(ADDRESS_PUBLIC,
                 LIST("9.255.255.255", "11.0.0.0", "126.255.255.255", "128.0.0.0", "172.15.255.255",
                      "172.32.0.0", "192.167.255.255", "192.169.0.0", "100.63.255.255",
                      "100.128.0.0", "169.253.255.255", "169.255.0.0", "223.255.255.255",
                      "2001:db8::1", "fbff::1", "64:ff9b::cb00:7101", "2002:cb00:7101::"));
}

TEST(wrapping_an_address_never_changes_its_class)
{
    static const char *const forms[][2] = {{"::ffff:", ""}, {"64:ff9b::", ""}, {"2002:", "::5"}};
    for (int round = 0; round < 20000; round++) {
        unsigned high = random_below(0x10000);
        unsigned low = random_below(0x10000);
        const char *const *form = forms[random_below(COUNT(forms))];
        char text[64];
        snprintf(text, sizeof text, "%s%x:%x%s", form[0], high, low, form[1]);
        assert_int_equal(address_class(endpoint(text).address, NULL),
                         address_class(address_from_ipv4(high << 16 | low), NULL));
    }
}

TEST(rules_have_one_spelling)
{
    static const char *const cases[][2] = {
        {"Example.COM.", "example.com"},
        {" example.com\r\n", "example.com"},
        {"example.com.:8443", "example.com:8443"},
        {"*.Example.com:*", "*.example.com:*"},
        {"HTTPS://Example.com/a/b?c=d#e", "example.com"},
        {"http://user:p@ss@example.com:8080/x@y", "example.com:8080"},
        {"example.com/simple/?next=http://example.org", "example.com"},
        {"ssh://git@example.com/repo", "example.com:22"},
        {"git@example.com:team/repo.git", "example.com:22"},
        {"postgres://me@db.example.com/app", "db.example.com:5432"},
        {"192.0.2.0/24:5432", "192.0.2.0/24:5432"},
        {"http://192.0.2.1/24", "192.0.2.1"},
        {"::ffff:192.0.2.1", "192.0.2.1"},
        {"2001:DB8:0::1", "2001:db8::1"},
        {"[2001:db8::1]:22", "[2001:db8::1]:22"},
        {"2001:db8::/32:22", "[2001:db8::]/32:22"},
        {"0.0.0.0/0", "0.0.0.0/0"},
    };
    AUTO_ARENA Arena arena = {0};
    for (size_t at = 0; at < COUNT(cases); at++) {
        Rule rule;
        Error err;
        if (rule_parse(&arena, cases[at][0], false, &rule, &err) < 0)
            fail_msg("%s\n", err.message);
        assert_string_equal(rule_text(&rule).text, cases[at][1]);
    }
}

TEST(bad_rules_are_refused_with_the_way_out)
{
    static const char *const cases[][2] = {
        {"**", "alone or first"},
        {"a*.example.com", "first"},
        {".example.com", "'*.example.com'"},
        {"a.example,b.example", "once for each"},
        {"bücher.example", "xn--"},
        {"example.com:0", "1 to 65535"},
        {"example.com:65536", "1 to 65535"},
        {"example.com:", "1 to 65535"},
        {"example..com", "not a host name"},
        {"192.0.2.256", "not a host name"},
        {"*.192.0.2.1", "not a host name"},
        {"fe80::1%eth0", "not a host name"},
        {"https://example.com\\.example.org", "not a host name"},
        {"8080", "--host-port"},
        {"010.0.0.1", "8.0.0.1"},
        {"192.0.2.1/24", "192.0.2.0/24"},
        {"192.0.2.0/33", "0 to 32"},
        {"gopher://example.com", "HOST:PORT"},
        {"", "not a host name"},
    };
    AUTO_ARENA Arena arena = {0};
    for (size_t at = 0; at < COUNT(cases); at++) {
        Rule rule;
        Error err;
        assert_int_equal(rule_parse(&arena, cases[at][0], false, &rule, &err), -1);
        assert_contains(arena_printf(&arena, "%s %s", err.message, err.fix), cases[at][1]);
    }
}

TEST(any_rule_that_is_taken_reads_back_the_same)
{
    static const char *const pieces[] = {
        "a",  "B",         ".",  "*.", ":",        "::",     "/", "[", "]",  "@",     "1", "0",
        "80", "192.0.2.0", "24", "*",  "https://", "ssh://", "-", " ", "0x", "ffff:", "?",
    };
    AUTO_BUF Buf text = {0};
    int taken = 0;
    for (int round = 0; round < 100000; round++) {
        AUTO_ARENA Arena arena = {0};
        Rule rule, again;
        Error err;
        random_text(&text, pieces, COUNT(pieces), 6);
        if (rule_parse(&arena, buf_text(&text), false, &rule, &err) < 0)
            continue;
        if (rule_parse(&arena, rule_text(&rule).text, false, &again, &err) < 0)
            fail_msg("%s: %s\n", buf_text(&text), err.message);
        assert_string_equal(rule_text(&rule).text, rule_text(&again).text);
        taken++;
    }
    assert_true(taken > 1000);
}

TEST(names_match_whole_labels_and_their_ports)
{
    AUTO_RULES Rules rules =
        rules_of(LIST("example.com", "*.example.org", "git.example:22", "any.example:*"), NONE);
    expect(rules_judge, &rules, VERDICT_ALLOWED,
           LIST("example.com:80", "EXAMPLE.com.:443", "a.example.org:443", "a.b.example.org:80",
                "git.example:22", "git.example", "any.example:1"));
    expect(rules_judge, &rules, VERDICT_UNLISTED,
           LIST("example.com:22", "www.example.com", "notexample.com", "example.com.evil.example",
                "example.org", "badexample.org", "git.example:443"));
}

TEST(a_denial_wins)
{
    AUTO_RULES Rules rules =
        rules_of(LIST("*.example.com:*", "bad.example.com", "0.0.0.0/0"),
                 LIST("bad.example.com", "half.example.com:80", "198.51.100.0/24"));
    expect(rules_judge, &rules, VERDICT_DENIED,
           LIST("bad.example.com", "bad.example.com:22", "half.example.com:80", "198.51.100.7:80"));
    expect(rules_judge, &rules, VERDICT_ALLOWED, LIST("half.example.com", "half.example.com:443"));
    expect(rules_judge_resolved, &rules, VERDICT_DENIED,
           LIST("198.51.100.7:22", "[::ffff:198.51.100.7]:80", "[64:ff9b::198.51.100.7]:80"));
}

TEST(a_special_address_must_be_allowed_itself)
{
    AUTO_RULES Rules wide = rules_of(LIST("0.0.0.0/0:*", "::/0:*", "169.254.0.0/16"), NONE);
    expect(rules_judge_resolved, &wide, VERDICT_UNLISTED,
           LIST("127.0.0.1:80", "10.0.0.1:80", "169.254.169.254:80", "168.63.129.16:80", "[::1]:80",
                "0.0.0.0:80", "[fd00::1]:80", "[64:ff9b::10.0.0.1]:80", "[::ffff:10.0.0.1]:80"));
    expect(rules_judge_resolved, &wide, VERDICT_ALLOWED, LIST("169.254.1.1:80"));

    AUTO_RULES Rules exact = rules_of(LIST("10.0.0.0/8:5432", "169.254.169.254"), NONE);
    expect(rules_judge_resolved, &exact, VERDICT_ALLOWED,
           LIST("10.9.8.7:5432", "169.254.169.254:80", "203.0.113.1:22"));
    expect(rules_judge_resolved, &exact, VERDICT_UNLISTED, LIST("10.9.8.7:443"));
    expect(rules_judge, &exact, VERDICT_UNLISTED, LIST("203.0.113.1:22"));
}

TEST(the_fix_lifts_the_refusal)
{
    const char *const *targets = LIST("example.com:443", "example.com:22", "10.0.0.1:80",
                                      "[fd00::1]:5432", "[::1]:443", "[64:ff9b::a00:1]:80");
    for (; *targets; targets++) {
        AUTO_RULES Rules rules = {0};
        Error err;
        Endpoint target = endpoint(*targets);
        VerdictText fix = verdict_fix(rules_judge(&rules, &target), &target);
        assert_true(starts_with(fix.text, "--allow-host "));
        assert_int_equal(rules_add(&rules, strtok(strchr(fix.text, ' '), " '"), false, &err), 0);
        assert_int_equal(rules_judge(&rules, &target).kind, VERDICT_ALLOWED);
    }
}

static const char *proxy_for(const Upstreams *upstreams, const char *target, bool plain)
{
    Endpoint parsed = endpoint(target);
    const Upstream *upstream = upstreams_choose(upstreams, &parsed, plain);
    return upstream ? upstream->server.name : "direct";
}

TEST(the_hosts_proxy_settings_are_read_as_curl_reads_them)
{
    const char *variables[] = {
        "HTTPS_PROXY=http://upper.example:1",
        "https_proxy=me:p%40ss@lower.example:3128/",
        "http_proxy=",
        "ALL_PROXY=all.example",
        "NO_PROXY=.corp.example, *.lab.example,one.example:8443,<local>,192.0.2.0/24",
    };
    CLEANUP(upstreams_free) Upstreams upstreams = {0};
    Error err;
    assert_int_equal(upstreams_read(&upstreams, &(Strings){variables, COUNT(variables)}, &err), 0);
    assert_string_equal(upstreams.tunnel.authorization,
                        "Proxy-Authorization: Basic bWU6cEBzcw==\r\n");
    assert_string_equal(proxy_for(&upstreams, "example.com:80", true), "all.example");
    for (const char *const *at = LIST("example.com:443", "xcorp.example:443", "one.example:443");
         *at; at++)
        assert_string_equal(proxy_for(&upstreams, *at, false), "lower.example");
    for (const char *const *at = LIST("corp.example:443", "a.corp.example:443", "a.lab.example:22",
                                      "one.example:8443", "192.0.2.9:443", "127.0.0.1:443");
         *at; at++)
        assert_string_equal(proxy_for(&upstreams, *at, false), "direct");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(addresses_are_classed_in_every_spelling),
        cmocka_unit_test(wrapping_an_address_never_changes_its_class),
        cmocka_unit_test(rules_have_one_spelling),
        cmocka_unit_test(bad_rules_are_refused_with_the_way_out),
        cmocka_unit_test(any_rule_that_is_taken_reads_back_the_same),
        cmocka_unit_test(names_match_whole_labels_and_their_ports),
        cmocka_unit_test(a_denial_wins),
        cmocka_unit_test(a_special_address_must_be_allowed_itself),
        cmocka_unit_test(the_fix_lifts_the_refusal),
        cmocka_unit_test(the_hosts_proxy_settings_are_read_as_curl_reads_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
