libhutch(3) "hutch @VERSION@"

# NAME

libhutch - run commands in a sandbox

# SYNOPSIS

```
#include <hutch.h>

cc program.c $(pkg-config --cflags --libs hutch)
```

# DESCRIPTION

The library does all that *hutch*(1) does with sandboxes. A policy's options have
the names of *hutch-policy*(5) and the values of the command line. A refusal is a
result too, with the status "refused" and an error.

It never exits, prints or installs a signal handler. A sandbox ends when your
process does.

The headers are the reference:

*hutch/core.h*
	Policies, commands, processes and results.

*hutch/workspace.h*
	Sandboxes that stay open, their jobs, files, grants and log.

*hutch/tools.h*, *hutch/agent.h*
	Agent tools, skills, offloading and the gateway.

*hutch/network.h*
	Changing a workspace's rules, and answering the questions of *ask*.

*hutch/changes.h*
	Diff, apply, undo and snapshots.

*hutch/jobs.h*
	Compiling and running a piece of source code.

# EXAMPLE

```
hutch_policy *policy = hutch_policy_new();
hutch_policy_set(policy, "timeout", "60s", NULL);
hutch_command *command =
    hutch_command_new((const char *[]){"make", "test", NULL});

hutch_result *result = hutch_run(policy, command);
puts(hutch_result_status(result));
```

# SEE ALSO

*hutch*(1), *hutch-policy*(5)
