/* The contract between a template and the code that is generated for it: its types, its constants and its
 * hooks. All of it is data; cl_templates/ turns it into text. */
#ifndef FUSION_SCHEDULE_CODE_H
#define FUSION_SCHEDULE_CODE_H

#include "fusion/fuse/estimator.h"
#include "fusion/fuse/value_at.h"

/* What a hook gives. A buffer's own dtype, its storage type, never shows outside a hook. */
typedef enum HookResult {
    RESULT_NONE,         /* It only stores. */
    RESULT_OPERAND,      /* A vector of the compute type. */
    RESULT_ACCUMULATOR,  /* A vector of the accumulator type. */
    RESULT_WORD,         /* A vector of I32 words that hold narrow integers. */
    RESULT_TEST,         /* 0 or 1. */
    RESULT_ADDRESS,      /* The address of its expression, which is a bare load of the compute type. */
    RESULT_BYTE_ADDRESS, /* That of the element SLOT_FURTHER past a bare load of any type; or 0 for none. */
} HookResult;

enum { MAX_HOOK_PARAMETERS = 9 };

/* A function that a template calls. Its expressions may use only these parameters and the lane. */
typedef struct HookSpec {
    const char *name;
    HookResult result;
    Slot parameters[MAX_HOOK_PARAMETERS]; /* The list ends at the first 0. */
    Slot selector;                        /* The parameter that picks among several cases; or 0. */
    bool repeats_loads;                   /* It loads only what another hook does, and so adds no traffic. */
} HookSpec;

typedef struct HookCase {
    const Expr *result; /* Or NULL. */
    ARRAY(Effect) effects;
    int64_t limit; /* The case that runs is the first whose limit is above the selector. */

    /* If `rebases`, the selector becomes min(selector - first, last) within the case. */
    bool rebases;
    int64_t first;
    Extent last;
} HookCase;

typedef struct Hook {
    const HookSpec *spec;
    int lanes;

    /* The elements that the lanes lie along, if a request may have fewer than `lanes` of them; else 0. The
     * hook is then called for the first element, and it leaves out the lanes that are past the end. */
    Extent short_extent;

    /* The parameter that a template's innermost loop steps along; or 0. If there is one, the template calls
     * NAME_starts with the other parameters before that loop, and passes its int8 to the hook last. It holds
     * addresses and guards. */
    Slot steps_along;

    ARRAY(HookCase) cases;
    ARRAY(const Expr *) loads; /* Of all its cases. */

    /* The positions that a run calls it for, if no cache serves the repeats among its loads; else 0. */
    Extent positions;
} Hook;

/* A macro that a template is instantiated with. */
typedef struct TemplateConstant {
    const char *name;
    Extent value;
    bool is_extent; /* The template also works if it is known only at run time. */
} TemplateConstant;

enum { MAX_SUBROUTINE_CONSTANTS = 12 };

/* A file of cl_templates/kernels/ whose functions call no hook. */
typedef struct Subroutine {
    const char *template_name;
    const char *constants[MAX_SUBROUTINE_CONSTANTS]; /* All that it uses. None may be an extent. */
} Subroutine;

typedef struct GroupCode {
    const char *template_name;    /* A file of cl_templates/kernels/; NULL for a call to a library. */
    const Subroutine *subroutine; /* Or NULL. */
    DType compute;                /* Of the operands that the template multiplies or moves. */
    DType accumulator;            /* Of the sums that it keeps. */
    bool
        has_half_operands; /* Its operand hooks are bare vector loads of halves, and give them as they are. */
    bool uses_dot;         /* Its template calls the functions of cl_templates/kernels/dot.cl. */
    ARRAY(TemplateConstant) constants;
    ARRAY(Hook *) hooks;
    AccessList accesses;
    Extent operations; /* Floating-point, in a run. */
} GroupCode;

#endif
