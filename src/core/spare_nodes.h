// The freed nodes that each thread keeps for reuse.
#pragma once

// Frees the calling thread's.
void wf_free_spare_nodes(void);
