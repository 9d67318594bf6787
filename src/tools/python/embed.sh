#!/bin/sh
# Prints a file's bytes as the items of a C array.
od -An -v -tx1 "$1" | sed "s/ *\([0-9a-f][0-9a-f]\)/'\\\\x\1',/g"
