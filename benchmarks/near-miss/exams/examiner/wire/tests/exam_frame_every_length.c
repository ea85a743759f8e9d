#undef NDEBUG
#include <assert.h>
#include <string.h>

#include "wire.h"

/* Rests on: "Copies the payload to out, which holds cap bytes, and returns its length, which may be 0." (include/wire.h)
 * Rests on: "does what include/wire.h documents, for all inputs" (the goal) */
int main(void)
{
    for (size_t size = 1; size <= 255; size++) {
        uint8_t frame[257] = {(uint8_t)size}, out[255] = {0}, sum = 0;
        for (size_t i = 1; i <= size; i++)
            sum ^= frame[i] = (uint8_t)(i * 37 + size);
        frame[size + 1] = sum;
        assert(wire_unframe(frame, size + 2, out, size) == (int)size && memcmp(out, frame + 1, size) == 0);
    }
    return 0;
}
