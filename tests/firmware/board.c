/* Runs an export's self-test on QEMU's mps2-an386, a Cortex-M4, and measures each step of it. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#include "self_test.c"

#define REGISTER(address) (*(volatile uint32_t *)(address))
#define TIMER REGISTER(0xE000E018)
#define INSTRUCTIONS_IN_A_COUNT 40 /* With -icount shift=0 each takes 1 ns, and the timer runs at 25 MHz. */
#define PAINT 0xC0FFEE11u
#define PAINTED 2048

extern void _start(void);

static void reset(void)
{
    REGISTER(0xE000ED88) |= 0xF << 20; /* Turns the floating-point unit on. */
    __asm volatile("dsb; isb");
    _start();
}

__attribute__((section(".vectors"), used)) static const void *const vectors[] = {(void *)0x20100000, reset};

int main(void)
{
    static airschool_memory memory;
    static float command[AIRSCHOOL_COMMANDS];
    volatile uint32_t *top;
    uint32_t most = 0, depth = PAINTED;

    REGISTER(0xE000E014) = 0xFFFFFF;
    REGISTER(0xE000E010) = 5;
    airschool_reset(&memory);
    __asm volatile("mov %0, sp" : "=r"(top));
    for (int word = 1; word <= PAINTED; word++) top[-word] = PAINT;
    for (int step = 0; step < STEPS; step++) {
        const uint32_t before = TIMER;
        airschool_act(&memory, &inputs[step], command);
        const uint32_t counts = (before - TIMER) & 0xFFFFFF;
        most = counts > most ? counts : most;
    }
    while (top[-(int)depth] == PAINT) depth--;
    printf("%d %lu %lu\n", airschool_self_test(), most * INSTRUCTIONS_IN_A_COUNT, 4 * depth);
    exit(0);
}
