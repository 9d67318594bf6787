#include "sandbox/doctor.h"
#include "cli/apparmor.h"
#include "cli/subcommands.h"
#include "sandbox/result.h"

static void add_line(Buf *out, const char *label, const char *text)
{
    if (text)
        buf_printf(out, "%8s%s: %s\n", "", label, text);
}

static void add_check(Buf *out, const json_t *check)
{
    bool ok = json_is_true(json_object_get(check, "ok"));
    bool required = json_is_true(json_object_get(check, "required"));
    const char *detail = json_get_text(check, "detail");
    buf_printf(out, "%-7s %s%s%s\n",
               ok         ? "ok"
               : required ? "MISSING"
                          : "missing",
               json_get_text(check, "name"), detail ? ": " : "", detail ?: "");
    add_line(out, "cause", json_get_text(check, "cause"));
    add_line(out, "fix", json_get_text(check, "fix"));
}

static bool has_working_backend(const json_t *report)
{
    size_t index;
    json_t *entry;
    json_array_foreach (json_object_get(report, "backends"), index, entry)
        if (json_is_true(json_object_get(entry, "ok")))
            return true;
    return false;
}

static int print_report(const json_t *report, Error *err)
{
    AUTO_BUF Buf text = {0};
    size_t index;
    json_t *entry;
    json_array_foreach (json_object_get(report, "checks"), index, entry)
        add_check(&text, entry);
    buf_puts(&text, "\nBackends, strongest first:\n");
    json_array_foreach (json_object_get(report, "backends"), index, entry)
        add_check(&text, entry);
    json_array_foreach (json_object_get(report, "warnings"), index, entry)
        buf_printf(&text, "note    %s\n", json_string_value(entry));
    if (json_is_true(json_object_get(report, "ok")))
        buf_printf(&text, "\nhutch works on this host, with the %s backend.\n",
                   json_get_text(json_object_get(report, "sandbox"), "backend"));
    else if (has_working_backend(report))
        buf_puts(&text, "\nhutch refuses on this host until a backend that works is named.\n");
    else
        buf_puts(&text, "\nhutch cannot make a sandbox on this host.\n");
    return print_text(&text, err);
}

static int print_apparmor_profile(Error *err)
{
    AUTO_BUF Buf profile = {0};
    return apparmor_profile(&profile, err) < 0 ? -1 : print_text(&profile, err);
}

static int doctor(const Arguments *arguments, Error *err)
{
    if (arguments_has(arguments, "install-apparmor-profile"))
        return apparmor_install(err);
    if (arguments_has(arguments, "print-apparmor-profile"))
        return print_apparmor_profile(err);
    AUTO_JSON json_t *report = doctor_examine(err);
    if (!report || (arguments_has(arguments, "json") ? print_json : print_report)(report, err) < 0)
        return -1;
    return json_is_true(json_object_get(report, "ok")) ? 0 : EXIT_REFUSED;
}

const Subcommand doctor_subcommand = {
    .name = "doctor",
    .usage = "[--json]",
    .summary = "check that sandboxes work on this host, and say what is missing",
    .example = "hutch doctor",
    .flags =
        (const Flag[]){{"json", NULL, "print the checks as JSON"},
                       {"install-apparmor-profile", NULL,
                        "let hutch make user namespaces where AppArmor restricts them"},
                       {"print-apparmor-profile", NULL, "show the profile that would be installed"},
                       {0}},
    .run = doctor,
};
