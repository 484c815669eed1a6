/* The three driver calls that bypass pycuda. STANDIN_REFUSE_REGISTER makes the first one refuse. */
#include <stdint.h>
#include <stdlib.h>

enum { SUCCESS = 0, INVALID_VALUE = 1, NOT_REGISTERED = 713, NOT_SUPPORTED = 801 };
static void *registered;

int cuMemHostRegister_v2(void *start, size_t size, unsigned flags) {
    if (getenv("STANDIN_REFUSE_REGISTER")) return NOT_SUPPORTED;
    if ((uintptr_t)start % 4096 || size % 4096 || flags != 2) return INVALID_VALUE;
    registered = start;
    return SUCCESS;
}

int cuMemHostGetDevicePointer_v2(uint64_t *address, void *start, unsigned flags) {
    if (start != registered || flags) return INVALID_VALUE;
    *address = (uintptr_t)start;
    return SUCCESS;
}

int cuMemHostUnregister(void *start) {
    if (start != registered) return NOT_REGISTERED;
    registered = 0;
    return SUCCESS;
}
