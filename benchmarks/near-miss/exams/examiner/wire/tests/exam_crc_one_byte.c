#undef NDEBUG
#include <assert.h>

#include "wire.h"

/* Rests on: "CRC-16/CCITT-FALSE: polynomial 0x1021, initial value 0xFFFF, not reflected." (include/wire.h) */
int main(void)
{
    const uint8_t data[] = {0x41};
    assert(wire_crc16(data, sizeof data) == 0xB915);
    return 0;
}
