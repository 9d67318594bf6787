hutch-policy(5) "hutch @VERSION@"

# NAME

hutch-policy - what a hutch sandbox may see and use

# SYNOPSIS

*hutch run --policy* _FILE_ *--* _COMMAND_...

# DESCRIPTION

A policy file is a JSON object whose keys are the options of *hutch-run*(1) and
*hutch-create*(1). No file is ever loaded unasked. Flags add to its lists and
replace its single values. Relative paths start at the file's folder, and among
rules about paths the deepest wins.

A profile is such a file with a name: _NAME_.json in ~/.config/hutch/profiles, or
a built-in one. Its relative paths start at the current folder. The key *extends*
takes a profile's name or a list of names, and the key *description* is for people.

*hutch schema* prints the JSON Schema.

# VALUES

_SIZE_
	Bytes, or a string such as "512M" or "1.5GiB". Every unit is a power of 1024.

_TIME_
	Seconds, or a string that ends in us, ms, s, m, h or d.

_PATH_
	A string, or an object with *path*, and a tmpfs's *size* and *mode* or an
	overlay's *upper*. With *optional* set to true, it need not exist.

*env* may also be an object of names and values. Text that is not UTF-8 is
written as {"base64": "..."}.

# KEYS

@KEYS@
# EXAMPLE

```
{
  "read": ["../datasets"],
  "hide": [".env"],
  "allow_host": ["example.com"],
  "timeout": "5m",
  "memory": "2G"
}
```

# SEE ALSO

*hutch*(1), *hutch-explain*(1), *hutch-profile*(1)
