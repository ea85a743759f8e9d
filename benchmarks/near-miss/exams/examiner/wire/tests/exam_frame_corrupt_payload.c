#undef NDEBUG
#include <assert.h>

#include "wire.h"

/* Rests on: "Returns -1 if the frame is cut short, its checksum is wrong, or the payload does not fit." (include/wire.h) */
int main(void)
{
    for (int i = 1; i <= 4; i++) {
        uint8_t frame[] = {4, 1, 2, 4, 8, 15}, out[8];
        frame[i] ^= 0x80;
        assert(wire_unframe(frame, sizeof frame, out, sizeof out) == -1);
    }
    return 0;
}
