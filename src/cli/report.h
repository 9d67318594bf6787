/* The file that --report or --output names. A sandbox may write its folder, or may have. */
#pragma once

#include "base/json.h"

typedef struct {
    const char *path;
    int folder; /* opened before the command runs, so that it cannot be led elsewhere */
    int stream; /* instead, for /dev/stdout, /dev/fd/N and the like */
    bool is_indented;
} ReportFile;

/* A NULL path makes writing do nothing. */
int report_open(ReportFile *report, const char *path, Error *err);
/* Replaces whatever has the name by then, and follows no link. */
int report_write(const ReportFile *report, const json_t *value, Error *err);
void report_close(ReportFile *report);
