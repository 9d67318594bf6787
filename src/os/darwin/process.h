#pragma once

#include <stdbool.h>
#include <sys/proc_info.h>

/* Zombies too. False with errno set for one that is gone, or that the caller may not see. */
bool process_describe(pid_t pid, struct proc_bsdinfo *info);
uint64_t process_born_us(const struct proc_bsdinfo *info);
