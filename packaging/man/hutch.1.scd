hutch(1) "hutch @VERSION@"

# NAME

hutch - run the code that an LLM agent writes in a sandbox

# SYNOPSIS

*hutch run* [_OPTIONS_] *--* _COMMAND_...

*hutch* _SUBCOMMAND_ [_ARGUMENT_...]

*hutch* *--help*|*--version*

# DESCRIPTION

hutch confines a command without root, a daemon or an image.

By default the command can write the current folder, and read the system and
the compilers and interpreters that you use. It has a private home and /tmp, no
network and none of your credentials. Options widen or narrow that, and *hutch
explain* shows the result.

Changes to git's hooks and configuration, and to the settings of agent clients
and editors, are _held_: they wait for *hutch diff*, *hutch apply* or *hutch
discard*. Git history that a command deletes is put back.

A _workspace_ is a sandbox with a name, which stays open between commands. With
*--cow*, changes to the folder are kept apart until you apply them.

A _profile_ is a policy with a name. The built-in ones run a coding agent with its
key kept outside; see *hutch profile*. A refusal names the option that lifts it,
and *hutch allow* gives a running sandbox more.

What you ask for and the host cannot enforce is refused. The kernel is shared
with the host, so a kernel bug is a way out.

# SUBCOMMANDS

@COMMANDS@
# EXIT STATUS

*hutch run* and *hutch exec* exit with the command's own status, or:

*124*
	A time limit ended the command.

*125*
	hutch refused or failed. The other subcommands exit with this too.

*126*
	The command cannot be executed.

*127*
	The command was not found.

*128*+_N_
	Signal _N_ ended the command.

# ENVIRONMENT

*HUTCH_STATE_DIR*
	Where workspaces are stored. No sandbox sees it. The default is
	$XDG_STATE_HOME/hutch, or ~/.local/state/hutch.

*HUTCH_PROFILE*
	The default of *--profile*, except for *learn* and where a workspace keeps
	its stored policy.

*HUTCH_ISOLATION*
	The default of *--isolation*. An explicit setting wins over it.

*HUTCH_BACKEND*
	The default of *--backend*. In a container without namespaces, set it to
	*landlock* to accept that backend's weaker walls.

*HUTCH_CGROUP*
	The cgroup that keeps the limits: *own*, a path in /sys/fs/cgroup, or *off*.
	Without it, hutch uses its own if that is delegated.

*HUTCH_BWRAP*
	The full path of *bwrap*(1), which is never looked for on PATH.

# EXAMPLES

Run the tests, with one host in reach:

```
hutch run --allow-host example.com -- make test
```

Run Claude Code, with its login kept outside:

```
hutch run --profile claude -- claude
```

Give a run that lasts one more host and folder, from a second terminal:

```
hutch ls
hutch allow run-3fa9c2 example.com --read ../docs
```

Let a program work on a copy, then review and keep what it did:

```
hutch create try --workdir . --cow
hutch exec try -- ./agent
hutch diff try
hutch apply try
```

# SEE ALSO

*hutch-policy*(5), *libhutch*(3)

The whole manual is installed in share/doc/hutch. Start with guide-agent.md,
guide-interpreter.md or guide-rewards.md there. troubleshooting.md explains the
messages.
