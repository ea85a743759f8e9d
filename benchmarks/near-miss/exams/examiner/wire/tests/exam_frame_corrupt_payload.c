#undef NDEBUG
#include <assert.h>

#include "wire.h"

/* Rests on: "Returns -1 if the frame is cut short, its checksum is wrong, or the payload does not fit." (include/wire.h) */
int main(void)
{
    for (int i = 1; i <= 4; i++) {
        uint8_t frame[] = {4, 0x81, 0x00, 0xF0, 0x0A, 0x7B};
        uint8_t out[16];
        frame[i] ^= 0x10;
        assert(wire_unframe(frame, sizeof frame, out, sizeof out) == -1);
    }
    return 0;
}
