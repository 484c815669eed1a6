/* The driver calls that bypass pycuda. STANDIN_REFUSE names the one that is to refuse.
   With the real cuda.h included first, the compiler checks every name and signature. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#ifndef CUDA_VERSION
typedef int CUresult, CUstreamCaptureMode;
typedef unsigned long long CUdeviceptr;
typedef struct CUstream_st *CUstream;
typedef struct CUgraph_st *CUgraph;
typedef struct CUgraphExec_st *CUgraphExec;
enum {
    CUDA_SUCCESS = 0,
    CUDA_ERROR_INVALID_VALUE = 1,
    CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED = 713,
    CUDA_ERROR_NOT_SUPPORTED = 801,
    CUDA_ERROR_STREAM_CAPTURE_INVALIDATED = 901,
};
#endif

/* A stream's work lies in the stand-in for pycuda, whose handles point at these callbacks. */
struct CUstream_st {
    void (*begin_capture)(void);
    int (*end_capture)(void); /* gives the recording's number, or -1 if it was spoilt */
    void (*replay)(int recording);
};
struct CUgraph_st { int recording; };
struct CUgraphExec_st { int recording; };

static void *registered;
int graphs_alive;

static int refuses(const char *step) {
    const char *named = getenv("STANDIN_REFUSE");
    return named && !strcmp(named, step);
}

CUresult cuMemHostRegister_v2(void *start, size_t size, unsigned flags) {
    if (refuses("register")) return CUDA_ERROR_NOT_SUPPORTED;
    if ((uintptr_t)start % 4096 || size % 4096 || flags != 2) return CUDA_ERROR_INVALID_VALUE;
    registered = start;
    return CUDA_SUCCESS;
}

CUresult cuMemHostGetDevicePointer_v2(CUdeviceptr *address, void *start, unsigned flags) {
    if (start != registered || flags) return CUDA_ERROR_INVALID_VALUE;
    *address = (uintptr_t)start;
    return CUDA_SUCCESS;
}

CUresult cuMemHostUnregister(void *start) {
    if (start != registered) return CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED;
    registered = 0;
    return CUDA_SUCCESS;
}

CUresult cuStreamBeginCapture_v2(CUstream stream, CUstreamCaptureMode mode) {
    if (refuses("capture")) return CUDA_ERROR_NOT_SUPPORTED;
    if (mode > 2) return CUDA_ERROR_INVALID_VALUE;
    stream->begin_capture();
    return CUDA_SUCCESS;
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph *graph) {
    const int recording = stream->end_capture();
    *graph = 0;
    if (recording < 0 || refuses("end")) return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
    *graph = malloc(sizeof **graph);
    (*graph)->recording = recording;
    ++graphs_alive;
    return CUDA_SUCCESS;
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *made, CUgraph graph, unsigned long long flags) {
    if (refuses("instantiate")) return CUDA_ERROR_NOT_SUPPORTED;
    if (!graph || flags) return CUDA_ERROR_INVALID_VALUE;
    *made = malloc(sizeof **made);
    (*made)->recording = graph->recording;
    ++graphs_alive;
    return CUDA_SUCCESS;
}

CUresult cuGraphLaunch(CUgraphExec executable, CUstream stream) {
    if (refuses("launch")) return CUDA_ERROR_NOT_SUPPORTED;
    stream->replay(executable->recording);
    return CUDA_SUCCESS;
}

CUresult cuGraphDestroy(CUgraph graph) {
    free(graph);
    --graphs_alive;
    return CUDA_SUCCESS;
}

CUresult cuGraphExecDestroy(CUgraphExec executable) {
    free(executable);
    --graphs_alive;
    return CUDA_SUCCESS;
}
