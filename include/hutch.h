/* hutch: a sandbox for the code that an LLM agent writes. The manual is docs/c-api.md. */
#ifndef HUTCH_H
#define HUTCH_H

#include "hutch/core.h"

#include "hutch/agent.h"
#include "hutch/changes.h"
#include "hutch/jobs.h"
#include "hutch/network.h"
#include "hutch/tools.h"
#include "hutch/workspace.h"

#endif
