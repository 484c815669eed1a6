// Runs a kernel on the host. A barrier is met by running every thread again from its start, one
// barrier further each time, which is exact for a kernel that never adds to what it wrote.
#include <algorithm>
#include <cmath>
#include <cstddef>
using std::max;
using std::min;

static struct { unsigned x, y; } threadIdx, blockIdx, blockDim, gridDim;
struct alignas(16) uint4 { unsigned x, y, z, w; };
static int barriers_met, barriers_open;

#define __global__
#define __device__ inline
#define __shared__ static
#define __syncthreads() if (++barriers_met > barriers_open) return

KERNEL_SOURCE

template <class First, class Second, class Third>
static void launch(void (*kernel)(First*, Second*, Third*), void* const* given, const unsigned* shape) {
    gridDim = {shape[0], shape[1]};
    blockDim = {shape[2], shape[3]};
    for (blockIdx.y = 0; blockIdx.y < gridDim.y; ++blockIdx.y)
        for (blockIdx.x = 0; blockIdx.x < gridDim.x; ++blockIdx.x) {
            barriers_open = -1;
            do {
                ++barriers_open;
                for (threadIdx.y = 0; threadIdx.y < blockDim.y; ++threadIdx.y)
                    for (threadIdx.x = 0; threadIdx.x < blockDim.x; ++threadIdx.x) {
                        barriers_met = 0;
                        kernel((First*)given[0], (Second*)given[1], (Third*)given[2]);
                    }
            } while (barriers_met > barriers_open);
        }
}

#define EXPORT(kernel) \
    extern "C" std::size_t kernel##_argument_size() { return 3 * sizeof(void*); } \
    extern "C" void kernel##_launch(void* const* given, const unsigned* shape) { launch(kernel, given, shape); }

EXPORT(fetch)
EXPORT(preprocess)
