/* Names the function at an address of this process, static ones too, from the symbol tables of the
 * program and its libraries. It is for the crash handler, so it is safe in a signal handler, at the
 * cost of speed. */
#ifndef SERVER_SUPERVISE_SYMBOLS_H
#define SERVER_SUPERVISE_SYMBOLS_H

#include <stdint.h>

typedef struct {
    char function[128], file[256]; /* empty if unknown */
    uintptr_t address_in_file;     /* as addr2line takes it */
} Symbol;

void symbol_find(uintptr_t address, Symbol *symbol);

#endif
