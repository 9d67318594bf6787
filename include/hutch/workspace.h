/* Sandboxes that stay open between calls. Include <hutch.h>, not this file. */
#ifndef HUTCH_WORKSPACE_H
#define HUTCH_WORKSPACE_H

#include "hutch/core.h"

#ifdef __cplusplus
extern "C" {
#endif

#ifdef __cplusplus
}
#endif

#endif
