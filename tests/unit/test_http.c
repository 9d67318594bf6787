#include "unit.h"

#include <ctype.h>

#include "http/api/api.h"
#include "http/routes.h"

static const json_t *resolve(const json_t *document, const json_t *parameter)
{
    const char *reference = json_get_text(parameter, "$ref");
    const json_t *shared = json_object_get(json_object_get(document, "components"), "parameters");
    return reference ? json_object_get(shared, strrchr(reference, '/') + 1) : parameter;
}

static void add_query_names(json_t *names, const json_t *document, const json_t *owner)
{
    const json_t *parameters = json_object_get(owner, "parameters");
    for (size_t i = 0; i < json_array_size(parameters); i++) {
        const json_t *parameter = resolve(document, json_array_get(parameters, i));
        if (same(json_get_text(parameter, "in"), "query"))
            json_object_set(names, json_get_text(parameter, "name"), json_true());
    }
}

static void check_route(const json_t *document, const HttpRoute *route)
{
    char method[8] = {0};
    for (size_t i = 0; route->method[i]; i++)
        method[i] = (char)tolower(route->method[i]);
    const json_t *item = json_object_get(json_object_get(document, "paths"), route->path);
    const json_t *operation = json_object_get(item, method);
    if (!operation)
        fail_msg("openapi.json lacks %s %s\n", route->method, route->path);
    assert_int_equal(json_object_get(operation, "security") != NULL, route->is_public);

    AUTO_JSON json_t *names = json_object();
    add_query_names(names, document, item);
    add_query_names(names, document, operation);
    for (size_t i = 0; i < COUNT(route->query) && route->query[i]; i++)
        assert_int_equal(json_object_del(names, route->query[i]), 0);
    assert_int_equal(json_object_size(names), 0);
}

TEST(the_openapi_file_equals_the_table)
{
    AUTO_JSON json_t *document =
        json_loadb(openapi_text, openapi_size, JSON_REJECT_DUPLICATES, NULL);
    size_t own = 0;
    for (; own < http_route_count && http_routes[own].api == API_OWN; own++)
        check_route(document, &http_routes[own]);
    size_t described = 0;
    const char *path;
    const json_t *item;
    json_object_foreach (json_object_get(document, "paths"), path, item)
        described += json_object_size(item) - (json_object_get(item, "parameters") != NULL);
    assert_int_equal(described, own);
}

TEST(no_route_hides_another)
{
    for (const HttpRoute *a = http_routes; a < http_routes + http_route_count; a++)
        for (const HttpRoute *b = http_routes; b < http_routes + http_route_count; b++)
            assert_int_equal(a->api == b->api && same(a->method, b->method) &&
                                 http_route_matches(a, b->path),
                             a == b);
}

TEST(a_part_is_one_whole_piece_of_the_path)
{
    const HttpRoute route = {.path = "/a/{name}/b/{tag}"};
    const char *const others[] = {"", "/a//b/y", "/a/x/b/", "/a/x/b/y/", "/a/x/x/b/y", "/a/x/bb/y"};
    for (size_t i = 0; i < COUNT(others); i++)
        assert_false(http_route_matches(&route, others[i]));
    const char *path = "/a/x%2Fx/b/yy";
    size_t length;
    assert_true(http_route_matches(&route, path));
    assert_ptr_equal(http_route_part(&route, path, "name", &length), path + 3);
    assert_int_equal(length, 5);
    assert_string_equal(http_route_part(&route, path, "tag", &length), "yy");
    assert_null(http_route_part(&route, path, "nam", &length));
}

TEST(nothing_but_the_token_passes_for_it)
{
    static const char *const pieces[] = {
        "Authorization:", "Bearer ", "Basic ", " ", "\r", "\n", "sesam", "esame", "Og==", "=", ":",
    };
    const HttpToken token = {"sesame!"};
    AUTO_BUF Buf text = {0};
    for (int round = 0; round < 5000; round++) {
        random_text(&text, pieces, COUNT(pieces), round % 50 ? 8 : 900);
        assert_false(token_is_in(&token, buf_text(&text)));
    }
    assert_true(token_is_in(&token, "Basic dTpzZXNhbWUh"));
    assert_false(token_is_in(&(HttpToken){0}, "Bearer "));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_openapi_file_equals_the_table),
        cmocka_unit_test(no_route_hides_another),
        cmocka_unit_test(a_part_is_one_whole_piece_of_the_path),
        cmocka_unit_test(nothing_but_the_token_passes_for_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
