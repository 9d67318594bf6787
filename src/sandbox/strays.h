/*
 * Output that was meant for a folder of the user's. The private home and /tmp stand at the paths of
 * the real ones and must be writable, so "../out/r.txt" can land in them. No mount can tell that
 * from a program's cache. So the init lists what has appeared at their top, and it is judged here.
 */
#pragma once

#include "sandbox/running.h"

/* Keeps those of the command's words that may name a path, or hide a failure. */
void strays_note_words(Process *process, const Command *command);
/* Turns lost output into the Result's error. */
void strays_report(const Process *process, Result *result);
