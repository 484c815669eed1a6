// Runs a kernel on the host. A barrier is met by running every thread again from its start, one
// barrier further each time, which is exact for a kernel that never adds to what it wrote.
#include <algorithm>
#include <cmath>
#include <cstddef>
using std::max;
using std::min;

static struct { unsigned x, y; } threadIdx, blockIdx, gridDim;
static int barriers_met, barriers_open;

#define __global__
#define __device__ inline
#define __shared__ static
#define __syncthreads() if (++barriers_met > barriers_open) return

KERNEL_SOURCE

struct Arguments { Job job; float *picture, *tiles; };
extern "C" std::size_t preprocess_argument_size() { return sizeof(Arguments); }

extern "C" void preprocess_launch(const Arguments* given, unsigned gx, unsigned gy, unsigned bx, unsigned by) {
    gridDim = {gx, gy};
    for (blockIdx.y = 0; blockIdx.y < gy; ++blockIdx.y)
        for (blockIdx.x = 0; blockIdx.x < gx; ++blockIdx.x) {
            barriers_open = -1;
            do {
                ++barriers_open;
                for (threadIdx.y = 0; threadIdx.y < by; ++threadIdx.y)
                    for (threadIdx.x = 0; threadIdx.x < bx; ++threadIdx.x) {
                        barriers_met = 0;
                        preprocess(given->job, given->picture, given->tiles);
                    }
            } while (barriers_met > barriers_open);
        }
}
