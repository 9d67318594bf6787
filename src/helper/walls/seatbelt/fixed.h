/* The parts of a profile that are the same for every Plan. */
#pragma once

/* Denies everything, and then allows what any program needs apart from files. */
extern const char seatbelt_opening[];
/* For --net host. */
extern const char seatbelt_host_network[];
/* What no rule for a path may undo. */
extern const char seatbelt_closing[];
