#undef NDEBUG
#include <assert.h>

#include "wire.h"

/* Rests on: "CRC-16/CCITT-FALSE: polynomial 0x1021, initial value 0xFFFF, not reflected." (include/wire.h) */
int main(void)
{
    const uint8_t data[] = {0x39, 0x38, 0x37, 0x36, 0x35, 0x34, 0x33, 0x32, 0x31};
    assert(wire_crc16(data, sizeof data) == 0x84DF);
    return 0;
}
