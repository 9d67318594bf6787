/* The interpreter's signal handling, which only a fork that runs a script may have. */
#pragma once

/* Notes what differs from the defaults, and sets those. PID 1 gets any signal that it handles. */
void signals_set_aside(void);
void signals_restore(void);
