// From a captured frame to the network's input and the prefilter's statistics.
// `preprocess` is preprocess.py in one pass, rounding where it rounds. A test holds them equal.

constexpr int TILE = 16;
constexpr int BLOCK = TILE + 2;  // a tile, and the ring of pixels that its Laplacian needs

// Any of UYVY, YUYV, NV12 and I420 is three of these, and so is one field of them.
struct Plane {
    const unsigned char* first;
    int row_stride, pixel_stride;  // bytes
    int width, height;
    int halvings, unused;
};

// The 16-byte words of mapped memory that hold the picture.
struct alignas(16) Span {
    const uint4* first;
    long long words;
};

// All that changes between frames. It lies in memory, since a CUDA graph fixes every argument.
struct Job {
    Span span;
    Plane planes[3];  // these point into the copy that `fetch` makes
    float to_rgb[3][4];
};

// Copy the job and its frame from mapped memory to the GPU's own, neighbouring threads taking
// neighbouring words. Orin may not cache mapped memory, and `preprocess` reads single bytes.
extern "C" __global__ void fetch(const Job* job, Job* job_copy, uint4* frame_copy) {
    const int thread = blockIdx.x * blockDim.x + threadIdx.x;
    const int threads = gridDim.x * blockDim.x;
    if (thread < sizeof(Job) / sizeof(uint4)) {
        reinterpret_cast<uint4*>(job_copy)[thread] = reinterpret_cast<const uint4*>(job)[thread];
    }
    const Span span = job->span;
    for (int word = thread; word < span.words; word += threads) frame_copy[word] = span.first[word];
}

// One pixel of the plane after it is halved so many times.
template <int HALVINGS>
__device__ int halved(const Plane& plane, int x, int y) {
    int sum = 2;
    for (int part = 0; part < 4; ++part) {
        sum += halved<HALVINGS - 1>(plane, 2 * x + part % 2, 2 * y + part / 2);
    }
    return sum / 4;
}

template <>
__device__ int halved<0>(const Plane& plane, int x, int y) {
    return plane.first[y * plane.row_stride + x * plane.pixel_stride];
}

__device__ int cell(const Plane& plane, int x, int y) {
    switch (plane.halvings) {
        case 0: return halved<0>(plane, x, y);
        case 1: return halved<1>(plane, x, y);
        case 2: return halved<2>(plane, x, y);
        default: return halved<3>(plane, x, y);
    }
}

// The mean of the cells under one output pixel, each by how much of it is covered.
// Edges are counted in 1/size of a cell, which makes the weights whole numbers.
__device__ float shrunk(const Plane plane, int x, int y, int size) {
    const int width = plane.width >> plane.halvings, height = plane.height >> plane.halvings;
    const int left = x * width, right = left + width, top = y * height, bottom = top + height;
    int sum = 0;
    for (int row = top / size; row * size < bottom; ++row) {
        const int down = min(bottom, (row + 1) * size) - max(top, row * size);
        for (int column = left / size; column * size < right; ++column) {
            const int across = min(right, (column + 1) * size) - max(left, column * size);
            sum += across * down * cell(plane, column, row);
        }
    }
    return rintf(float(sum) / float(width * height));
}

// One block of BLOCK x BLOCK threads for each tile.
extern "C" __global__ void preprocess(const Job* job, float* picture, float* tiles) {
    __shared__ float values[4][BLOCK][BLOCK];  // red, green, blue and squared Laplacian

    const int size = gridDim.x * TILE, column = threadIdx.x, row = threadIdx.y;
    const int x = min(max(int(blockIdx.x) * TILE + column - 1, 0), size - 1);
    const int y = min(max(int(blockIdx.y) * TILE + row - 1, 0), size - 1);
    const bool in_tile = column >= 1 && column <= TILE && row >= 1 && row <= TILE;

    float source[3];
    for (int index = 0; index < 3; ++index) source[index] = shrunk(job->planes[index], x, y, size);
    for (int channel = 0; channel < 3; ++channel) {
        const float* mix = job->to_rgb[channel];
        const float mixed = mix[0] * source[0] + mix[1] * source[1] + mix[2] * source[2] + mix[3];
        values[channel][row][column] = fminf(fmaxf(rintf(mixed), 0.f), 255.f);
        if (in_tile) picture[(y * size + x) * 3 + channel] = values[channel][row][column];
    }
    __syncthreads();

    if (in_tile) {
        const auto& green = values[1];
        const float laplacian = green[row - 1][column] + green[row + 1][column] +
                                green[row][column - 1] + green[row][column + 1] -
                                4 * green[row][column];
        values[3][row][column] = laplacian * laplacian;
    }
    __syncthreads();

    if (row == 0 && column < 4) {
        float sum = 0;
        for (int pixel = 0; pixel < TILE * TILE; ++pixel) {
            sum += values[column][1 + pixel / TILE][1 + pixel % TILE];
        }
        tiles[(blockIdx.y * gridDim.x + blockIdx.x) * 4 + column] = sum / (TILE * TILE);
    }
}
