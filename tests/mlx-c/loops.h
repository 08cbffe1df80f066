// A training loop and a decoding loop, each written twice: as Weft's own programs are, and as
// mlx-c's are, with a handle for every intermediate that is freed only when the step ends.
#pragma once

#include <stddef.h>

typedef struct loop {
  const char *name;
  void (*start)(int width);
  double (*step)(void);  // gives the loss, or the token; NaN on failure
  void (*stop)(void);
} loop;

// The native one, then the other. Both give the same numbers.
extern const loop training[2], decoding[2];

// Each layer has a cache of keys and one of values, with room for so many steps.
enum { LAYERS = 4, CAPACITY = 2048 };
