/* Why a host refuses what a backend needs. It goes by code and errno, and never by message. */
#pragma once

#include "base/error.h"

typedef struct {
    const char *cause;
    const char *fix;
} Diagnosis;

/* Both are NULL if nothing is known. */
Diagnosis diagnosis_of(const Error *err);
/* Adds it to the Error. */
void diagnose(Error *err);
