#undef NDEBUG
#include <assert.h>

#include "wire.h"

/* Rests on: "Returns -1 if the frame is cut short, its checksum is wrong, or the payload does not fit." (include/wire.h) */
int main(void)
{
    uint8_t frame[] = {3, 0x81, 0xC3, 0x17, 0}, out[8];
    for (unsigned sum = 0; sum < 256; sum++) {
        frame[4] = (uint8_t)sum;
        if (sum != (0x81 ^ 0xC3 ^ 0x17))
            assert(wire_unframe(frame, sizeof frame, out, sizeof out) == -1);
    }
    return 0;
}
