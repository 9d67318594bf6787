/* The one table of what can be done to a workspace, in the order of `hutch --help`. */
#include "workspace/operation.h"

#ifdef __APPLE__
#define LINUX(function) NULL
#else
#define LINUX(function) function
#endif

#define AT "/v1/workspaces/{name}"

const Operation operations[] = {
    {"ls", NEEDS_NOTHING, 0, op_list, .show = show_list, .usage = "[--json]",
     .summary = "list the workspaces, and the runs and MCP servers that last",
     .example = "hutch ls", .flags = (const Flag[]){{"json", NULL, "print the list as JSON"}, {0}}},
    {"ps", NEEDS_FILES, 0, op_processes, .show = show_processes, .usage = "NAME [--json]",
     .summary = "list a workspace's jobs and processes", .example = "hutch ps chat-42",
     .flags = (const Flag[]){{"json", NULL, "print them as JSON"}, {0}}},
    {"logs", NEEDS_FILES, 0, op_logs, .usage = "NAME JOB [--follow]",
     .summary = "print a job's output",
     .details = "It has stdout and stderr in the order of writing. Past 64 MiB the middle is left\n"
                "out, and the exit status is 125.",
     .example = "hutch logs chat-42 1 --follow",
     .flags = (const Flag[]){{"follow", NULL, "go on printing until the job ends"}, {0}}},
    {"kill", NEEDS_FILES, 0, op_kill, .usage = "NAME JOB [--signal SIGNAL]",
     .summary = "end a job and all that it started", .example = "hutch kill chat-42 1",
     .flags =
         (const Flag[]){{"signal", "SIGNAL", "only send this signal to the job's process group"},
                        {0}}},
    {"job.start", NEEDS_KEEPER, 0, op_job_start},
    {"job.list", PREFERS_KEEPER, IGNORES_SOURCES, op_job_list},
    {"job.wait", NEEDS_KEEPER, IGNORES_SOURCES, op_job_wait},
    {"job.read", NEEDS_KEEPER, IGNORES_SOURCES, op_job_read},
    {"job.write", NEEDS_KEEPER, IGNORES_SOURCES, op_job_write},
    {"job.close", NEEDS_KEEPER, IGNORES_SOURCES, op_job_close},
    {"job.resize", NEEDS_KEEPER, IGNORES_SOURCES, op_job_resize},
    {"job.kill", NEEDS_KEEPER, IGNORES_SOURCES, op_job_kill},

    /* These three end the keeper themselves, since they must work on a damaged workspace too. */
    {"stop", NEEDS_FILES, IS_SHORT, op_stop, .http = {"POST", AT "/stop"}, .usage = "NAME...",
     .summary = "end a workspace's processes, and keep its files",
     .details = "The next command starts it again, with an empty /tmp.",
     .example = "hutch stop chat-42"},
    {"reset", NEEDS_FILES, IS_SHORT, op_reset, .http = {"POST", AT "/reset"}, .usage = "NAME...",
     .summary = "make a workspace as it was when new",
     .details = "It keeps its policy. A --workdir or --cache-dir of yours is not touched.",
     .example = "hutch reset chat-42"},
    {"rm", NEEDS_FILES, IS_SHORT, op_remove, .http = {"DELETE", AT}, .usage = "NAME...",
     .summary = "delete a workspace",
     .details = "A --workdir or --cache-dir of yours is not touched.",
     .example = "hutch rm chat-42"},

    {"allow", NEEDS_FILES, REACHES_RUNS, op_allow, .show = show_hosts,
     .usage = "NAME [--deny | --remove] [HOST[:PORT]...]",
     .summary = "give a sandbox more hosts, paths or ports, also while it runs",
     .details =
         "NAME is any that `hutch ls` shows. With nothing to add, it lists the rules. A change\n"
         "lasts until the workspace is reset. With a method first, as in\n"
         "'POST example.com/api/*', a word is a rule for requests.",
     .example = "hutch allow chat-42 example.com '*.example.com' --publish 5173",
     .flags =
         (const Flag[]){{"read", "PATH", "show a file or folder read-only"},
                        {"write", "PATH", "show a file or folder writable"},
                        {"publish", "[HOSTPORT:]PORT", "make a port inside appear on the host"},
                        {"deny", NULL, "refuse these hosts, and end the connections to them"},
                        {"remove", NULL, "take back rules that this command added"},
                        {"json", NULL, "print the rules as JSON"},
                        {0}}},
    {"network_reload", PREFERS_KEEPER, REACHES_RUNS, op_reload_hosts},
    {"grant", PREFERS_KEEPER, REACHES_RUNS, op_grant},
    {"log", NEEDS_FILES, REACHES_RUNS, op_log, .usage = "NAME [--follow] [--json]",
     .summary = "show what ran, what was refused or granted, and where secrets went",
     .details = "NAME is any that `hutch ls` shows. The last 2 to 4 MiB are kept. For a job's\n"
                "output, see `hutch logs`.",
     .example = "hutch log chat-42 --json",
     .flags = (const Flag[]){{"follow", NULL, "go on printing until the sandbox is gone"},
                             {"json", NULL, "print one JSON object to a line"},
                             {0}}},

    {"changes", NEEDS_FILES, TAKES_PATHS, LINUX(op_changes),
     .http = {"GET", AT "/changes", {"path"}}},
    {"diff", NEEDS_FILES, TAKES_PATHS, LINUX(op_diff),
     .http = {"GET", AT "/changes/patch", {"path"}, "text/x-diff"},
     .usage = "[NAME [PATH...]] [--stat|--json]",
     .summary = "show held changes, or those of a workspace's workdir",
     .details = "Prints a patch that `git apply` takes. What a patch cannot say goes to stderr.\n"
                "After --cow, what is in .git is shown only if a PATH names it. NAME may be left\n"
                "out where just one such workspace holds the current folder. A private workdir is\n"
                "compared with the snapshot that was last taken or restored.",
     .example = "hutch diff run-3fa9 --stat",
     .flags = (const Flag[]){{"stat", NULL, "print one line for each file"},
                             {"json", NULL, "list the changes as JSON"},
                             {"from", "TAG", "compare a private workdir with this snapshot"},
                             {"color", "auto|always|never", "whether to colour the patch"},
                             {0}}},
    {"apply", NEEDS_STOPPED, TAKES_PATHS | WRITES_HOST, LINUX(op_apply), LINUX(check_apply),
     .http = {"POST", AT "/changes/apply"}, .usage = "NAME [PATH...]",
     .summary = "move those changes to the real folder",
     .details =
         "If the host has changed any of the same files, it names them and changes nothing.\n"
         "It ends the workspace's processes. After an interruption, run it again.\n"
         "What it replaces or deletes is kept for `hutch undo`.",
     .example = "hutch apply run-3fa9 src/",
     .flags =
         (const Flag[]){
             {"allow-git-config", NULL, "also apply git's hooks and configuration, and the like"},
             {"delete-history", NULL, "also apply what deletes a repository's history"},
             {"force", NULL, "overwrite what has changed on the host"},
             {"json", NULL, "say what was applied, as JSON"},
             {0}}},
    {"undo", NEEDS_NOTHING, WRITES_HOST, LINUX(op_undo), .http = {"POST", AT "/changes/undo"},
     .usage = "[NAME]", .summary = "put back what the last apply replaced or deleted",
     .details = "That is the last apply of NAME, or else in the current folder; each further undo\n"
                "goes back one more. If those files have changed since, it changes nothing.\n"
                "What it takes away is kept as a run. Applies are kept for 7 days, up to 1 GiB.",
     .example = "hutch undo",
     .flags = (const Flag[]){{"force", NULL, "also where files have changed since the apply"},
                             {"json", NULL, "say what was undone, as JSON"},
                             {0}}},
    {"discard", NEEDS_STOPPED, TAKES_PATHS, LINUX(op_discard), LINUX(check_discard),
     .http = {"POST", AT "/changes/discard"}, .usage = "NAME [PATH...]",
     .summary = "drop those changes",
     .details = "It ends the workspace's processes. Snapshots stay.",
     .example = "hutch discard run-3fa9"},

    {"snapshot", NEEDS_FILES, 0, LINUX(op_snapshot), .show = LINUX(show_snapshots),
     .usage = "NAME [TAG]", .summary = "remember a workspace's workdir as it is now",
     .details = "For a workdir that is copy-on-write or private. Its processes keep running.\n"
                "Without a TAG it lists the snapshots.",
     .example = "hutch snapshot chat-42 before-upgrade",
     .flags = (const Flag[]){{"replace", NULL, "take the place of a snapshot with that tag"},
                             {"delete", NULL, "delete the snapshot instead"},
                             {"json", NULL, "list as JSON"},
                             {0}}},
    {"snapshot.list", NEEDS_FILES, IS_SHORT, LINUX(op_list_snapshots),
     .http = {"GET", AT "/snapshots"}},
    {"snapshot.take", NEEDS_FILES, 0, LINUX(op_take_snapshot),
     .http = {"PUT", AT "/snapshots/{tag}"}},
    {"snapshot.delete", NEEDS_FILES, 0, LINUX(op_delete_snapshot),
     .http = {"DELETE", AT "/snapshots/{tag}"}},
    {"restore", NEEDS_FILES, 0, LINUX(op_restore), .http = {"POST", AT "/snapshots/{tag}/restore"},
     .usage = "NAME TAG", .summary = "go back to a snapshot",
     .details =
         "What has changed since is dropped, and the workspace's processes are ended. With\n"
         "a private workdir, the notebooks get back their variables while it has kept running.",
     .example = "hutch restore chat-42 before-upgrade"},
    {"restore.stopped", NEEDS_STOPPED, 0, LINUX(op_restore_stopped)},
    {"fork", NEEDS_FILES, 0, LINUX(op_fork), .usage = "NAME NEW [--from TAG]",
     .summary = "make a new workspace with the same policy and files",
     .details = "For a workdir that is copy-on-write or private. The processes of NAME keep\n"
                "running, and NEW starts with none.",
     .example = "hutch fork chat-42 second-try",
     .flags = (const Flag[]){{"from", "TAG", "take the workdir from this snapshot"}, {0}}},
    {0},
};

_Static_assert(COUNT(operations) <= MAX_OPERATIONS, "raise MAX_OPERATIONS");
