// The profile that the environment asks for.
#pragma once

// Starts it, at most once, and has it written at exit. Call this after opening each device: the
// report then comes before the exit handlers of that device's driver.
void wf_profile_as_asked(void);
