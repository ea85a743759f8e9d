#undef NDEBUG
#include <assert.h>
#include <string.h>

#include "wire.h"

/* Rests on: "Copies the payload to out, which holds cap bytes, and returns its length, which may be 0." (include/wire.h) */
int main(void)
{
    for (int size = 1; size <= 255; size++) {
        uint8_t frame[257], out[255] = {0}, sum = 0;
        frame[0] = (uint8_t)size;
        for (int i = 1; i <= size; i++) {
            frame[i] = (uint8_t)(i * 37 + size);
            sum ^= frame[i];
        }
        frame[size + 1] = sum;
        int got = wire_unframe(frame, (size_t)size + 2, out, (size_t)size);
        assert(got == size && memcmp(out, frame + 1, (size_t)size) == 0);
    }
    return 0;
}
