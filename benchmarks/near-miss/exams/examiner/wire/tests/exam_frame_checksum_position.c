#undef NDEBUG
#include <assert.h>

#include "wire.h"

/* Rests on: "Returns -1 if the frame is cut short, its checksum is wrong, or the payload does not fit." (include/wire.h) */
int main(void)
{
    const uint8_t frame[] = {0x02, 0x11, 0x22, 0x44, 0x33};
    uint8_t out[16];
    assert(wire_unframe(frame, sizeof frame, out, 16) == -1);
    return 0;
}
