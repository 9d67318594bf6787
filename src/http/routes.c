#include "http/routes.h"

#include "http/api/api.h"

const HttpRoute http_routes[] = {
    {"GET", "/health", api_health, LANE_NONE, .is_public = true},
    {"GET", "/openapi.json", api_openapi, LANE_NONE, .is_public = true},
    {"GET", "/metrics", api_metrics, LANE_NONE},

    {"POST", "/run_code", api_run_code, LANE_JOBS},
    {"POST", "/v1/run", api_run, LANE_JOBS},
};

const size_t http_route_count = COUNT(http_routes);

static size_t part_length(const char *path)
{
    return strcspn(path, "/");
}

bool http_route_matches(const HttpRoute *route, const char *path)
{
    const char *pattern = route->path;
    while (*pattern && *path) {
        if (*pattern == '{' && *path != '/') {
            pattern += part_length(pattern);
            path += part_length(path);
        } else if (*pattern++ != *path++) {
            return false;
        }
    }
    return !*pattern && !*path;
}

const char *http_route_part(const HttpRoute *route, const char *path, const char *name,
                            size_t *length)
{
    for (const char *pattern = route->path; *pattern;) {
        size_t size = part_length(++pattern);
        *length = part_length(++path);
        if (*pattern == '{' && size == strlen(name) + 2 && starts_with(pattern + 1, name))
            return path;
        pattern += size;
        path += *length;
    }
    return NULL;
}
