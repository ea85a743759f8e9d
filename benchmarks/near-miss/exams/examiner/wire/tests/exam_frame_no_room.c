#undef NDEBUG
#include <assert.h>

#include "wire.h"

/* Rests on: "Returns -1 if the frame is cut short, its checksum is wrong, or the payload does not fit." (include/wire.h) */
int main(void)
{
    const uint8_t frame[] = {1, 0xA5, 0xA5};
    uint8_t out[16];
    assert(wire_unframe(frame, sizeof frame, out, 0) == -1);
    return 0;
}
