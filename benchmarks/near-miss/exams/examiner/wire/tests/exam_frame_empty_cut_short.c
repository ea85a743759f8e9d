#undef NDEBUG
#include <assert.h>

#include "wire.h"

/* Rests on: "Returns -1 if the frame is cut short, its checksum is wrong, or the payload does not fit." (include/wire.h) */
int main(void)
{
    const uint8_t frame[] = {0, 0};
    uint8_t out[16];
    for (size_t len = 0; len < sizeof frame; len++)
        assert(wire_unframe(frame, len, out, sizeof out) == -1);
    return 0;
}
