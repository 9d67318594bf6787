/* The dotenv file that a server's "envFile" names. */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "base/vec.h"

/*
 * Adds NAME=VALUE for each assignment, in order. Lines may start with `export`, and "#" starts a
 * comment outside quotes. A value in quotes may span lines, and in double quotes \n, \r, \" and \\
 * are escapes. Nothing is expanded. The error is "mcp_config"; it gives the line, but never its
 * text.
 */
int env_file_parse(const char *data, size_t size, Arena *arena, Strings *out, Error *err);
