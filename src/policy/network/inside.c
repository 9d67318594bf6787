#include "policy/network/inside.h"

#include <fcntl.h>

#include "base/io.h"
#include "base/redact.h"
#include "policy/network/upstream.h"
#include "wire/network.h"

#define RESOLV_CONF "/etc/resolv.conf"

static int add_socket(View *view, const char *text, Error *err)
{
    Resolved path;
    if (!resolve_path(view->arena, text, &path)) {
        errno = path.missing;
        return fail_errno_as(err, "policy", "find %s", text);
    }
    if (!S_ISSOCK(path.info.st_mode)) {
        fail(err, "policy", "%s is not a Unix socket", text);
        return with_fix(err, "--read %s shows a file or folder", view_quote(view, text));
    }
    if (view_is_steered(view, &path)) {
        fail(err, "policy", "%s leads through a link that a sandbox could have made", text);
        return with_fix(err, "if %s is what you mean, name it", view_quote(view, path.real));
    }
    /* Connecting needs no writable mount, and this way the socket's mode cannot be changed. */
    view_show(view, &path, MOUNT_READ, FROM_USER, "--socket");
    return 0;
}

int inside_add_sockets(View *view, Error *err)
{
    policy_each (value, view->policy, OPT_SOCKET)
        if (add_socket(view, value->text, err) < 0)
            return with_context(err, "--socket");
    return 0;
}

static void pass_variables(View *view, const char *const *names, size_t count)
{
    for (size_t at = 0; at < count; at++) {
        const char *value = view_variable(view, names[at]);
        if (value && !strchr(value, '@') && !value_is_secret(value))
            view_set_variable(view, names[at], value);
    }
}

void inside_add_host_settings(View *view)
{
    /* A copy, because it is often a link into /run. */
    AUTO_BUF Buf content = {0};
    if (read_file_at(AT_FDCWD, RESOLV_CONF, &content, 64 * KIB) == 0)
        view_add_file(view, RESOLV_CONF, arena_copy(view->arena, buf_text(&content)), "--net host");
    pass_variables(view, proxy_names, COUNT(proxy_names));
}

void inside_add_relay_settings(View *view)
{
    const char *proxy = arena_printf(view->arena, "http://127.0.0.1:%d", PROXY_PORT);
    view_add_file(view, RESOLV_CONF, "nameserver 127.0.0.1\n", "the resolver of the network rules");
    view_set_variable(view, "HUTCH_PROXY", proxy);
    if (!policy_flag(view->policy, OPT_INHERIT_ENV))
        return;
    /* The caller's own proxy is out of reach, and the relay goes through it anyway. */
    for (size_t at = 0; at < PROXY_NAMES_EXCEPTIONS; at++)
        if (view_variable(view, proxy_names[at]))
            view_set_variable(view, proxy_names[at], "");
}
