#undef NDEBUG
#include <assert.h>

#include "wire.h"

/* Rests on: "CRC-16/CCITT-FALSE: polynomial 0x1021, initial value 0xFFFF, not reflected." (include/wire.h) */
int main(void)
{
    wire_crc16((const uint8_t *)"first", 5);
    assert(wire_crc16((const uint8_t *)"other", 5) == 0x7D6D);
    return 0;
}
