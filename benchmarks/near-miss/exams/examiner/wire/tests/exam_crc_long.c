#undef NDEBUG
#include <assert.h>

#include "wire.h"

/* Rests on: "CRC-16/CCITT-FALSE: polynomial 0x1021, initial value 0xFFFF, not reflected." (include/wire.h)
 * Rests on: "does what include/wire.h documents, for all inputs" (the goal) */
int main(void)
{
    static uint8_t data[70001];
    for (size_t i = 0; i < sizeof data; i++)
        data[i] = (uint8_t)(i * 31 + i / 256);
    assert(wire_crc16(data, sizeof data) == 0x0087);
    return 0;
}
