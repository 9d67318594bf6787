/* For hutch's own long-lived processes, which spend most of their life waiting. */
#pragma once

/*
 * Call before a long wait. Returns free heap to the system, and unmaps the program's pages, most of
 * which only the start needed. Those that are needed again come back from the page cache.
 */
void resident_shrink(void);
