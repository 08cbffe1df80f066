// Opens the first Vulkan device for tests that replace some of its driver's functions.
#pragma once

#include <stdio.h>

#include "backend/vulkan/device.h"
#include "unit/lavapipe.h"
#include "unit/testing.h"

static wf_vulkan_device *device;
static wf_vulkan_driver real;

// Gives 0, or else the status with which the program should end.
static inline int open_device(void) {
  wf_queue queue;
  if (wf_set_default_device((wf_device){WF_VULKAN, 0}) || wf_current_queue(&queue)) {
    printf("%s\n", wf_last_error());
    return wf_device_count(WF_VULKAN) ? 1 : 77;
  }
  device = queue.context->state;
  real = wf_vk;
  return 0;
}

static inline int restore_driver(void **state) {
  (void)state;
  wf_vk = real;
  return 0;
}

#define WITH_DRIVER(test) cmocka_unit_test_teardown(test, restore_driver)
