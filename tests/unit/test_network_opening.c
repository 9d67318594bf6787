#include "unit.h"

#include "net/relay/opening.h"

static Opening read_text(const char *text)
{
    return opening_read((Slice){text, strlen(text)});
}

static void add_vector(Buf *out, size_t width, const char *data, size_t size)
{
    while (width-- > 0)
        buf_putc(out, (char)(size >> 8 * width));
    buf_add(out, data, size);
}

static void add_server_name(Buf *extensions, const char *name)
{
    AUTO_BUF Buf entry = {0};
    AUTO_BUF Buf list = {0};
    buf_putc(&entry, 0);
    add_vector(&entry, 2, name, strlen(name));
    add_vector(&list, 2, entry.data, entry.size);
    buf_add(extensions, "\0\0", 2);
    add_vector(extensions, 2, list.data, list.size);
}

/* A ClientHello with those server names, cut into records of at most `piece` bytes. */
static Buf client_hello(const char *name, const char *second_name, size_t piece)
{
    AUTO_BUF Buf extensions = {0};
    AUTO_BUF Buf hello = {0};
    AUTO_BUF Buf message = {0};
    buf_add(&extensions, "\0\x15\0\3\0\0\0", 7);
    if (name)
        add_server_name(&extensions, name);
    if (second_name)
        add_server_name(&extensions, second_name);
    buf_printf(&hello, "\3\3%032d", 0);
    buf_add(&hello, "\0\0\2\x13\1\1\0", 7);
    add_vector(&hello, 2, extensions.data, extensions.size);
    buf_putc(&message, 1);
    add_vector(&message, 3, hello.data, hello.size);

    Buf records = {0};
    for (size_t at = 0; at < message.size; at += piece) {
        buf_puts(&records, "\x16\3\1");
        add_vector(&records, 2, message.data + at, MIN(piece, message.size - at));
    }
    return records;
}

static Opening read_buf(const Buf *bytes, size_t size)
{
    /* A copy of just that size, so that a sanitizer sees any read past it. */
    AUTO_FREE char *copy = malloc(size + !size);
    assert_non_null(copy);
    return opening_read((Slice){memcpy(copy, buf_text(bytes), size), size});
}

TEST(a_server_name_is_found_however_the_hello_is_cut)
{
    for (size_t piece = 1; piece < 100; piece++) {
        AUTO_BUF Buf bytes = client_hello("Example.COM", NULL, piece);
        for (size_t size = 2; size < bytes.size; size++)
            assert_int_equal(read_buf(&bytes, size).state, OPENING_PARTIAL);
        Opening opening = read_buf(&bytes, bytes.size);
        assert_int_equal(opening.state, OPENING_READ);
        assert_int_equal(opening.host_count, 1);
        assert_string_equal(opening.hosts[0].name, "example.com");
    }
}

TEST(a_hello_names_one_host_or_none)
{
    AUTO_BUF Buf none = client_hello(NULL, NULL, 1000);
    AUTO_BUF Buf two = client_hello("example.com", "example.org", 1000);
    AUTO_BUF Buf odd = client_hello("example.com example.org", NULL, 1000);
    assert_int_equal(read_buf(&none, none.size).state, OPENING_READ);
    assert_int_equal(read_buf(&none, none.size).host_count, 0);
    assert_int_equal(read_buf(&two, two.size).state, OPENING_BAD);
    assert_int_equal(read_buf(&odd, odd.size).state, OPENING_BAD);
    assert_int_equal(read_text("\x15\3\1").state, OPENING_BAD);
}

TEST(a_request_gives_every_host_in_it)
{
    static const char *const cases[][2] = {
        {"GET / HTTP/1.1\r\nHost: example.com:8080\r\n\r\n", "example.com"},
        {"\r\n\r\nbrew /?\303\251 HTTP/1.0\nhOsT:\tEXAMPLE.com. \n\n", "example.com"},
        {"GET http://example.org/ HTTP/1.1\r\nHost: example.com\r\n\r\n",
         "example.org example.com"},
        {"CONNECT example.org:22 HTTP/1.1\r\n\r\n", "example.org:22"},
        {"GET /?u=http://example.org HTTP/1.1\r\nHost: [::1]:80\r\n\r\nHost: body", "::1"},
        {"GET / HTTP/1.0\r\n\r\n", ""},
        {"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", ""},
        {"SSH-2.0-OpenSSH_9.2\r\n", ""},
        {"*1\r\n$4\r\nPING\r\n", ""},
    };
    for (size_t at = 0; at < COUNT(cases); at++) {
        Opening opening = read_text(cases[at][0]);
        AUTO_BUF Buf hosts = {0};
        for (size_t each = 0; each < opening.host_count; each++)
            buf_printf(&hosts, "%s%s", each ? " " : "", endpoint_text(&opening.hosts[each]).text);
        assert_int_equal(opening.state, OPENING_READ);
        assert_string_equal(buf_text(&hosts), cases[at][1]);
    }
}

TEST(a_request_that_readers_could_disagree_on_is_bad)
{
    static const char *const cases[] = {
        "GET / HTTP/1.1\r\nHost: example.com\r\nHost: example.org\r\n\r\n",
        "GET / HTTP/1.1\r\nHost : example.org\r\n\r\n",
        "GET / HTTP/1.1\r\nA: b\r\n Host: example.org\r\n\r\n",
        "GET / HTTP/1.1\r\nA: b\rHost: example.org\r\n\r\n",
        "GET / HTTP/1.1\r\nHost: example.com, example.org\r\n\r\n",
        "GET http://example.com@example.org/ HTTP/1.1\r\n\r\n",
        "GET /a b HTTP/1.1\r\n\r\n",
        "get\t/\thttp/1.0\nHost: example.org\n\n",
        "POST / HTTP/1.1\r\nContent-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n",
    };
    for (size_t at = 0; at < COUNT(cases); at++)
        assert_int_equal(read_text(cases[at]).state, OPENING_BAD);
}

TEST(only_what_is_surely_http_is_held_back)
{
    assert_int_equal(read_text("ping").state, OPENING_UNSURE);
    assert_int_equal(read_text("GET / HTTP/1.1").state, OPENING_UNSURE);
    assert_int_equal(read_text("GET / HTTP/1.1\r\nHost: example.com\r\n").state, OPENING_PARTIAL);
}

TEST(padding_does_not_carry_a_request_past_the_check)
{
    static const struct {
        const char *start;
        char padding;
        OpeningState state;
    } cases[] = {
        {"", '\n', OPENING_BAD},     {"GET", ' ', OPENING_BAD},
        {"GET /", 'a', OPENING_BAD}, {"GET / HTTP/1.1\r\nA: ", 'a', OPENING_BAD},
        {"", 'a', OPENING_READ},     {"SET key ", 'a', OPENING_READ},
        {"", '\0', OPENING_READ},
    };
    for (size_t at = 0; at < COUNT(cases); at++) {
        AUTO_BUF Buf bytes = {0};
        buf_puts(&bytes, cases[at].start);
        while (bytes.size < OPENING_MAX_SIZE)
            buf_putc(&bytes, cases[at].padding);
        assert_int_equal(read_buf(&bytes, bytes.size).state, cases[at].state);
    }
}

/* Otherwise the way in which a client splits its writes would change the verdict. */
TEST(more_bytes_never_change_a_finding)
{
    static const char *const pieces[] = {
        "GET / HTTP/1.1\r\n",     "Host: a\r\n", "Host: b\n", "\r\n", "\n", " ", ":", "a", "\r",
        "CONNECT a:1 HTTP/1.1\n",
    };
    for (int round = 0; round < 20000; round++) {
        AUTO_BUF Buf bytes = client_hello("example.com", NULL, 1 + random_below(100));
        if (round % 2)
            random_text(&bytes, pieces, COUNT(pieces), 6);
        else
            bytes.data[random_below(bytes.size)] = (char)random_below(256);
        Opening early = read_buf(&bytes, random_below(bytes.size + 1));
        Opening late = read_buf(&bytes, bytes.size);
        if (early.state != OPENING_READ && early.state != OPENING_BAD)
            continue;
        assert_int_equal(early.state, late.state);
        assert_int_equal(early.host_count, late.host_count);
        assert_string_equal(early.hosts[0].name, late.hosts[0].name);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_server_name_is_found_however_the_hello_is_cut),
        cmocka_unit_test(a_hello_names_one_host_or_none),
        cmocka_unit_test(a_request_gives_every_host_in_it),
        cmocka_unit_test(a_request_that_readers_could_disagree_on_is_bad),
        cmocka_unit_test(only_what_is_surely_http_is_held_back),
        cmocka_unit_test(padding_does_not_carry_a_request_past_the_check),
        cmocka_unit_test(more_bytes_never_change_a_finding),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
