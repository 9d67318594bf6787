/* Each CASE is run in a process of its own by test_c_api.py, which finds them by this macro. */
#pragma once

#include <hutch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CASE(name)                                                                                 \
    void name(void);                                                                               \
    void name(void)

#define CHECK(condition) ((condition) ? (void)0 : give_up(__FILE__, __LINE__, #condition))

_Noreturn void give_up(const char *file, int line, const char *what);

hutch_command *shell(const char *script);
/* Starts the script, whose input stays open, and waits for its first output. */
hutch_process *start_shell(const char *script);
hutch_result *run_shell(const hutch_policy *policy, const char *script);
/* Checks the status and all of the standard output. */
void expect(const hutch_result *result, const char *status, const char *output);
/* The same, and frees the result. */
void expect_once(hutch_result *result, const char *status, const char *output);
/* Runs `work` in that many threads at once. Each gets `argument`. */
void in_threads(int count, void *(*work)(void *), void *argument);
