/* The kinds of loop that templates hold. A kind may have several variants (fusion/schedule/variant.h). */
#ifndef FUSION_IR_TEMPLATE_KIND_H
#define FUSION_IR_TEMPLATE_KIND_H

/* The keys of tuning files are made from these numbers: add new kinds at the end. */
typedef enum TemplateKind {
    TEMPLATE_MAP,
    TEMPLATE_TRANSPOSE, /* A map through a tile of local memory. */
    TEMPLATE_ROW,       /* Reductions with the lanes along what is reduced. */
    TEMPLATE_WINDOW,    /* Reductions with the lanes across it: pooling, depthwise convolution. */
    TEMPLATE_SCAN,
    TEMPLATE_CONTRACT,
    TEMPLATE_WINOGRAD,
    TEMPLATE_ATTENTION,
    TEMPLATE_LIBRARY, /* A matrix product by CLBlast. */
    TEMPLATE_MERGE,   /* Of the partial results of an attention. */
    TEMPLATE_SCATTER, /* Stores at computed indices, in order. */
    TEMPLATE_RECURRENCE,
    TEMPLATE_SORT,
    TEMPLATE_SUPPRESS,
    TEMPLATE_MATVEC, /* A contraction of one row. */
} TemplateKind;

/* As reports name it. */
static inline const char *template_kind_name(TemplateKind kind) {
    static const char *const names[] = {"map",      "transpose",  "row",       "window",   "scan",
                                        "contract", "winograd",   "attention", "clblast",  "merge",
                                        "scatter",  "recurrence", "sort",      "suppress", "matvec"};
    return names[kind];
}

#endif
