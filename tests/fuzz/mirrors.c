/* The user's files from which a launch copies a part: mirror settings, and known SSH keys. */
#include "fuzz.h"

#include "policy/toolchain/known_hosts.h"
#include "policy/toolchain/mirror_text.h"

/* No URL that is used has a login left. */
static void check_urls(const MirrorText *out)
{
    vec_each (url, &out->urls) {
        const char *host = strstr(*url, "://") + 3;
        INSIST(out->is_unsafe || !memchr(host, '@', strcspn(host, "/")));
    }
}

TARGET(mirror_settings)
{
    AUTO_ARENA Arena arena = {0};
    CLEANUP(mirror_text_free) MirrorText settings = {&arena};
    CLEANUP(mirror_text_free) MirrorText maven = {&arena};
    mirror_add_settings(&settings, input->data, "global source.*", "url registry replace-with");
    mirror_add_maven(&maven, input->data);
    check_urls(&settings);
    check_urls(&maven);
}

TARGET(known_hosts)
{
    AUTO_RULES Rules rules = {0};
    AUTO_ARENA Arena arena = {0};
    AUTO_BUF Buf keys = {0};
    Error err;
    INSIST(rules_add(&rules, "example.com:22", false, &err) == 0);
    known_hosts_filter(&keys, input->data, &rules);
    AUTO_VEC Strings lines = keys.size ? input_lines(&keys, &arena) : (Strings){0};
    vec_each (line, &lines)
        INSIST(!**line || starts_with(*line, "@revoked * ") || strcasestr(*line, "example.com"));
}
