/*
 * What a part of hutch gives the keeper to run: hooks for the workspace's start and end, and
 * handlers for requests. keeper/services.c lists the Services.
 */
#pragma once

#include "workspace/jobs.h"
#include "workspace/operation.h"

/* The running workspace. The keeper's environment is the one that the workspace was made with. */
typedef struct Keeper {
    Store *store;
    Policy *policy;   /* as stored */
    Sandbox *sandbox; /* owned, so sandbox_plan works; NULL until `start` */
    Jobs *jobs;
} Keeper;

/* Sends a notice, and takes the reference. Only for the call's own thread. */
void service_progress(const OperationCall *call, json_t *notice);

/* A request that is no row of operations.c, since it needs the state of a Service. */
typedef struct {
    const char *name;
    /* Returns the answer, or NULL. It must return soon once cancelled, or once the sandbox ends. */
    OperationFunction *serve;
} Handler;

/* What a Plan is about to be compiled from. */
typedef struct {
    Arena *arena;
    Policy *policy;     /* a copy, which may be changed */
    Mounts *extra;      /* as in PlanContext */
    Strings *variables; /* as in PlanContext, but for PATH */
    /*
     * Set-up steps run in a sandbox of their own, which is closed before the real one opens.
     * This is true for one that may reach the hosts of --setup-allow-host.
     */
    bool setup_hosts;
} PlanInputs;

/* Any member may be NULL. */
typedef struct {
    /* Before and after each compilation, for a set-up sandbox too. */
    int (*prepare)(const Keeper *keeper, PlanInputs *inputs, Error *err);
    int (*amend)(const Keeper *keeper, Plan *plan, Error *err);

    /* Once the real sandbox is open, before any request. A failure stops the workspace. */
    int (*start)(const Keeper *keeper, void **state, Error *err);
    /* After everything inside has ended and every handler has returned. */
    void (*stop)(void *state);

    const Handler *handlers; /* ends with {0} */
} Service;
