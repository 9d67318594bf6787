/* Time on a clock that never steps, in microseconds. A deadline of 0 means none. */
#pragma once

#include <stdint.h>

uint64_t now_us(void);
/* The processor time that this thread has used. */
uint64_t thread_time_us(void);
/* The deadline for a time-out in poll's terms, where -1 means none. */
uint64_t deadline_in_ms(int timeout_ms);
/* The reverse, rounded up. */
int ms_until(uint64_t deadline_us);
/* The earlier of two deadlines. */
uint64_t earliest(uint64_t a, uint64_t b);
