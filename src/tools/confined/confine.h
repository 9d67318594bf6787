#pragma once

/*
 * Leaves this process its memory and the descriptors that it has: no files, no network, no
 * programs, no signals and no threads. -1 with errno set.
 */
int confine_tools(void);
