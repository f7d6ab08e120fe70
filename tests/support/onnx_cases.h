/* ONNX's own conformance cases, read where they are installed. */
#ifndef TESTS_SUPPORT_ONNX_CASES_H
#define TESTS_SUPPORT_ONNX_CASES_H

#include "graph_json/model.h"

/* Fills a tensor for each of model->outputs, given one for each of model->inputs. Floats may come as F64.
 * It refuses a case by failing with STATUS_UNSUPPORTED or STATUS_BAD_INPUT. */
typedef void (*OnnxCompute)(void *user, Arena *arena, const Model *model, const Tensor *inputs,
                            Tensor *outputs);

/* An OnnxCompute on the host: a node at a time, with each result rounded to float as on a device: some cases
 * quantise a value that lies on a tie. */
void onnx_case_evaluate(void *user, Arena *arena, const Model *model, const Tensor *inputs, Tensor *outputs);

typedef struct OnnxTally {
    int passed;
    int refused; /* With a message that names the model's file. */
    int wrong;   /* A wrong answer, an internal error, or any other failure. */
} OnnxTally;

/* CLF_ONNX_TESTDATA, or where Debian's libonnx-testdata puts its cases. It holds a folder for each. */
const char *onnx_cases_folder(void);

/* Runs every case, or those with CLF_ONNX_ONLY in their names, and prints each that is wrong; with
 * CLF_ONNX_VERBOSE set, each refusal too. All counts are 0 if the folder is missing. */
OnnxTally onnx_cases_run(OnnxCompute compute, void *user);

#endif
