/* What `hutch serve` and the program that it executes share. */
#pragma once

#include "cli/subcommands.h"

#define DEFAULT_LISTEN "127.0.0.1:8080"
