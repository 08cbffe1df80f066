// The interface's devices and streams, and Weft's that they run on.
#pragma once

#include "values.h"

typedef struct mlxc_device {
  mlx_device_type type;
  int index;
} mlxc_device;

// device.c

mlxc_device mlxc_device_in(mlx_device handle);
wf_status mlxc_give_device(mlx_device *res, mlxc_device device);
mlxc_device mlxc_default_device(void);
wf_device mlxc_place_of(mlxc_device device);

// Such as "Device(cpu, 0)".
#define DEVICE_FORMAT "Device(%s, %d)"
#define DEVICE_FIELDS(device) (device).type == MLX_GPU ? "gpu" : "cpu", (device).index

static inline bool mlxc_same_device(mlxc_device a, mlxc_device b) {
  return a.type == b.type && a.index == b.index;
}

// stream.c

// For a call that builds ops, but is given no stream.
wf_status mlxc_use_default_stream(void);
