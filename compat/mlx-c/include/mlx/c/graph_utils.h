// The graph behind some arrays, as text.
#ifndef MLX_GRAPH_UTILS_H
#define MLX_GRAPH_UTILS_H

#include <stdio.h>

#include "mlx/c/vector.h"

#ifdef __cplusplus
extern "C" {
#endif

// Labels for arrays. One that has none gets the next of A, B, ... when asked. A name is borrowed.
typedef struct mlx_node_namer_ {
  void *ctx;
} mlx_node_namer;

mlx_node_namer mlx_node_namer_new(void);
int mlx_node_namer_free(mlx_node_namer namer);
int mlx_node_namer_get_name(const char **name, mlx_node_namer namer, mlx_array arr);
int mlx_node_namer_set_name(mlx_node_namer namer, mlx_array arr, const char *name);

// In Graphviz's language, and as one line for each node.
int mlx_export_to_dot(FILE *os, mlx_node_namer namer, mlx_vector_array outputs);
int mlx_print_graph(FILE *os, mlx_node_namer namer, mlx_vector_array outputs);

#ifdef __cplusplus
}
#endif

#endif
