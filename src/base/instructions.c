#include "base/instructions.h"

#include "base/budget.h"
#include "base/library.h"

#include <capstone/capstone.h>
#include <pthread.h>
#include <stdio.h>

#define QUOTED(text) #text
#define LIBRARY_OF(version) "libcapstone.so." QUOTED(version)
#define LIBRARY LIBRARY_OF(CS_API_MAJOR)

#define FUNCTIONS(X) X(cs_open) X(cs_close) X(cs_malloc) X(cs_free) X(cs_disasm_iter)
DEFINE_LIBRARY(capstone, LIBRARY, "reading machine code needs Capstone", FUNCTIONS);

/* Held while decoding, since Capstone sorts some of its own tables at their first use. */
static pthread_mutex_t capstone_lock = PTHREAD_MUTEX_INITIALIZER;

static bool open_locked(Disassembler *disassembler, cs_arch family, cs_mode mode, Error *error)
{
    if (!library_load(&capstone_library, error))
        return false;
    cs_err status = capstone.cs_open(family, mode, &disassembler->handle);
    if (status != CS_ERR_OK)
        return fail(error, ERROR_INTERNAL, "Capstone did not start (error %d)", (int)status);
    disassembler->decoded = capstone.cs_malloc(disassembler->handle);
    if (disassembler->decoded)
        return true;
    capstone.cs_close(&disassembler->handle);
    return fail(error, ERROR_OUT_OF_MEMORY, "there is no memory for Capstone");
}

bool disassembler_open(Disassembler *disassembler, unsigned architecture, Error *error)
{
    static const struct {
        cs_arch family;
        cs_mode mode;
        size_t smallest_size;
    } kinds[] = {[CPU_X86] = {CS_ARCH_X86, CS_MODE_32, 1},
                 [CPU_X64] = {CS_ARCH_X86, CS_MODE_64, 1},
                 [CPU_ARM32] = {CS_ARCH_ARM, CS_MODE_ARM, 4},
                 [CPU_ARM64] = {CS_ARCH_ARM64, CS_MODE_ARM, 4}};
    if (architecture == CPU_UNKNOWN || architecture >= COUNT_OF(kinds))
        return fail(error, ERROR_UNSUPPORTED_VERSION,
                    "the capture's CPU is not known to be x86 or Arm, so its code cannot be read");
    *disassembler = (Disassembler){.smallest_size = kinds[architecture].smallest_size};
    pthread_mutex_lock(&capstone_lock);
    bool opened =
        open_locked(disassembler, kinds[architecture].family, kinds[architecture].mode, error);
    pthread_mutex_unlock(&capstone_lock);
    return opened;
}

void disassembler_close(Disassembler *disassembler)
{
    capstone.cs_free(disassembler->decoded, 1);
    capstone.cs_close(&disassembler->handle);
}

void disassemble(Disassembler *disassembler, const void *code, size_t size, uint64_t address,
                 Instruction *instruction)
{
    const uint8_t *next = code;
    size_t left = size;
    cs_insn *decoded = disassembler->decoded;
    pthread_mutex_lock(&capstone_lock);
    instruction->is_known =
        capstone.cs_disasm_iter(disassembler->handle, &next, &left, &address, decoded);
    pthread_mutex_unlock(&capstone_lock);
    if (!instruction->is_known) {
        instruction->size = size < disassembler->smallest_size ? size : disassembler->smallest_size;
        instruction->text[0] = '\0';
        return;
    }
    instruction->size = decoded->size;
    snprintf(instruction->text, sizeof instruction->text, "%s%s%s", decoded->mnemonic,
             decoded->op_str[0] ? " " : "", decoded->op_str);
}
