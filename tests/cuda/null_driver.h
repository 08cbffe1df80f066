// What the null driver tells the tests that are linked to it.
#pragma once

extern int null_driver_launches;     // of single kernels, outside graphs
extern unsigned null_driver_groups;  // of the last of those
