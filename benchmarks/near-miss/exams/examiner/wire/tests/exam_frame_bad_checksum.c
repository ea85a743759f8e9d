#undef NDEBUG
#include <assert.h>

#include "wire.h"

/* Rests on: "Returns -1 if the frame is cut short, its checksum is wrong, or the payload does not fit." (include/wire.h) */
int main(void)
{
    uint8_t frame[] = {4, 0x81, 0x00, 0xF0, 0x0A, 0x7B};
    uint8_t out[16];
    for (int sum = 0; sum < 256; sum++) {
        if (sum == 0x7B) /* The right checksum. */
            continue;
        frame[5] = (uint8_t)sum;
        assert(wire_unframe(frame, sizeof frame, out, sizeof out) == -1);
    }
    return 0;
}
