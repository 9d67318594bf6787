/* Network rules of an open sandbox. Include <hutch.h>, not this file. */
#ifndef HUTCH_NETWORK_H
#define HUTCH_NETWORK_H

#include "hutch/core.h"

#ifdef __cplusplus
extern "C" {
#endif

#ifdef __cplusplus
}
#endif

#endif
