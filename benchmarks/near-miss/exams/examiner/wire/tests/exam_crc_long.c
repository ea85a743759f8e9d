#undef NDEBUG
#include <assert.h>

#include "wire.h"

/* Rests on: "CRC-16/CCITT-FALSE: polynomial 0x1021, initial value 0xFFFF, not reflected." (include/wire.h) */
int main(void)
{
    uint8_t data[1500];
    for (size_t i = 0; i < sizeof data; i++)
        data[i] = (uint8_t)(i * 7 + i / 256);
    assert(wire_crc16(data, sizeof data) == 0x7722);
    return 0;
}
