#undef NDEBUG
#include <assert.h>

#include "wire.h"

/* Rests on: "Returns -1 if the frame is cut short, its checksum is wrong, or the payload does not fit." (include/wire.h) */
int main(void)
{
    const uint8_t frame[] = {4, 1, 2, 4, 8, 15};
    uint8_t out[8];
    for (size_t len = 0; len < sizeof frame; len++)
        assert(wire_unframe(frame, len, out, sizeof out) == -1);
    return 0;
}
