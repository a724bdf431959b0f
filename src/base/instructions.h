/* Machine code of x86 and Arm, instruction by instruction, by way of Capstone:
 *
 *     Disassembler code;
 *     if (!disassembler_open(&code, architecture, error))
 *         return false;
 *     for (size_t at = 0; at < size; at += instruction.size)
 *         disassemble(&code, bytes + at, size - at, address + at, &instruction);
 *     disassembler_close(&code);
 *
 * Capstone is loaded at the first use, because linking it would cost every server and every command
 * 3 MiB and over a millisecond for its relocations. A Disassembler belongs to one thread. */
#ifndef BASE_INSTRUCTIONS_H
#define BASE_INSTRUCTIONS_H

#include "base/error.h"

#include <stddef.h>
#include <stdint.h>

/* As Tracy numbers them. */
typedef enum { CPU_UNKNOWN, CPU_X86, CPU_X64, CPU_ARM32, CPU_ARM64 } CpuArchitecture;

typedef struct {
    size_t handle;
    struct cs_insn *decoded;
    size_t smallest_size; /* of an instruction */
} Disassembler;

typedef struct {
    size_t size;
    bool is_known;
    char text[200]; /* as in "add rax, 1"; empty unless it is known */
} Instruction;

/* Fails for an architecture that is not among those above, or if Capstone is not installed. */
bool disassembler_open(Disassembler *disassembler, unsigned architecture, Error *error);
void disassembler_close(Disassembler *disassembler);

/* Decodes the instruction at the start of `code`, whose `size` is at least 1. Bytes that Capstone
 * does not know count as an instruction of the smallest size, so a loop always moves on. */
void disassemble(Disassembler *disassembler, const void *code, size_t size, uint64_t address,
                 Instruction *instruction);

#endif
