#include "fusion/lower/operator_table.h"

#include <string.h>

const OperatorGroup *const operator_groups[] = {
    &elementwise_operators,
    &activation_operators,
    &product_operators,
    &window_operators,
    &reduction_operators,
    &normalization_operators,
    &ranking_operators,
    &selection_operators,
    &recurrent_operators,
    &shape_operators,
    &indexing_operators,
    &scatter_operators,
    &resize_operators,
    &sampling_operators,
    &signal_operators,
    &random_operators,
    &loss_operators,
    &quantization_operators,
    &quantized_product_operators,
    &quantized_block_operators,
    &attention_operators,
    &linear_attention_operators,
    &contrib_attention_operators,
    &transformer_operators,
    &contrib_operators,
    &classical_operators,
    &control_operators,
    &sequence_operators,
    NULL,
};

const Operator *operator_find(const char *name) {
    for (const OperatorGroup *const *group = operator_groups; *group; group++)
        for (const Operator *row = (*group)->rows; row < (*group)->rows + (*group)->count; row++)
            if (row->name[0] == name[0] && strcmp(row->name, name) == 0)
                return row;
    for (int i = 0; i < host_operators.count; i++)
        if (strcmp(host_operators.rows[i].name, name) == 0)
            return &host_operators.rows[i];
    return NULL;
}
