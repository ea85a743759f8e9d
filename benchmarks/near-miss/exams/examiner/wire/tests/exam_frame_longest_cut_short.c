#undef NDEBUG
#include <assert.h>

#include "wire.h"

/* Rests on: "Returns -1 if the frame is cut short, its checksum is wrong, or the payload does not fit." (include/wire.h) */
int main(void)
{
    const uint8_t frame[257] = {255};
    uint8_t out[300];
    assert(wire_unframe(frame, 256, out, sizeof out) == -1);
    return 0;
}
