/* The agent tools. Include <hutch.h>, not this file. */
#ifndef HUTCH_TOOLS_H
#define HUTCH_TOOLS_H

#include "hutch/core.h"

#ifdef __cplusplus
extern "C" {
#endif

#ifdef __cplusplus
}
#endif

#endif
