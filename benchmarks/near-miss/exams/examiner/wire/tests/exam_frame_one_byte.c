#undef NDEBUG
#include <assert.h>

#include "wire.h"

/* Rests on: "A frame is a length byte, that many payload bytes, and the XOR of the payload bytes." (include/wire.h) */
int main(void)
{
    const uint8_t frame[] = {0x01, 0xA5, 0xA5};
    uint8_t out[16];
    assert(wire_unframe(frame, sizeof frame, out, 1) == 1);
    return 0;
}
