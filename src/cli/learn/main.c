/* hutch-learn, which `hutch learn` executes with its arguments. */
#include "cli/arguments.h"
#include "cli/learn/propose.h"
#include "cli/learn/trace.h"
#include "cli/report.h"
#include "cli/subcommands.h"
#include "policy/file.h"
#include "sandbox/result.h"

static int write_policy(const Policy *policy, ReportFile *file, Error *err)
{
    AUTO_JSON json_t *object = policy_to_json(policy);
    if (!object)
        return fail_memory(err);
    file->is_indented = true;
    return report_write(file, object, err);
}

/* The command must not run if what it teaches could not be used or kept. */
static int prepare(const Arguments *arguments, ReportFile *file, Error *err)
{
    if (report_open(file, arguments_value(arguments, "output") ?: "/dev/stdout", err) < 0)
        return -1;
    if (!arguments->command) {
        fail(err, "usage", "there is no command to learn from");
        return with_fix(err, "hutch learn -- COMMAND, as in: hutch learn -- make test");
    }
    CLEANUP(plan_release) Plan *plan = plan_compile(arguments->policy, NULL, err);
    return plan ? 0 : -1;
}

static int run(const Arguments *arguments, Error *err)
{
    CLEANUP(report_close) ReportFile file;
    CLEANUP(usage_free) Usage usage = {.files = json_object()};
    if (prepare(arguments, &file, err) < 0)
        return -1;
    int status =
        trace_command(arguments->command, !arguments_has(arguments, "output"), &usage, err);
    if (status < 0 || propose(&usage, arguments->command, arguments->policy, err) < 0 ||
        write_policy(arguments->policy, &file, err) < 0)
        return -1;
    if (status != 0)
        print_note("the command failed with status %d, so it may need more than this", status);
    return status;
}

/* The written policy would have all of the profile, with its logins, though nobody named it. */
static bool skips_default_profile(const Arguments *arguments UNUSED)
{
    return true;
}

int main(int argc, char **argv)
{
    Error err;
    Subcommand learn = learn_subcommand;
    learn.passes_on = false;
    learn.takes_command = true;
    learn.skips_default_profile = skips_default_profile;
    learn.run = run;
    int status = subcommand_run(&learn, argv + (argc > 0), &err);
    if (status >= 0)
        return status;
    print_error(&err);
    return same(err.code, "not_found")        ? EXIT_NOT_FOUND
           : same(err.code, "cannot_execute") ? EXIT_CANNOT_EXECUTE
                                              : EXIT_REFUSED;
}
