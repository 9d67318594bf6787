/* The SSH keys that the user knows for the allowed hosts. The rest of that list stays private. */
#pragma once

#include "policy/network/verdict.h"
#include "policy/view.h"

void known_hosts_add(View *view);
/* Adds the lines of a known_hosts file that are about allowed hosts, each with one host's name. */
void known_hosts_filter(Buf *out, const char *text, const Rules *rules);
