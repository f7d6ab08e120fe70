/* Reads the JSON graph format. */
#ifndef GRAPH_JSON_READ_GRAPH_H
#define GRAPH_JSON_READ_GRAPH_H

#include "graph_json/builder.h"

void read_graph(ModelBuilder *builder, Bytes bytes);

#endif
