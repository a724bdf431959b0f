/* Resolves addresses to frames, and frames to symbols and their machine code. Every instruction of
 * a function that was sampled is resolved too, which gives Tracy's assembly view its lines. The
 * rules of core.h apply. */
#ifndef TRACY_DECODE_SYMBOLS_H
#define TRACY_DECODE_SYMBOLS_H

#include "tracy/decode/queries.h"

typedef enum { SYMBOL_ASKED, SYMBOL_CODE_ASKED, SYMBOL_DONE } SymbolState;

typedef struct {
    uint64_t address;
    StringId name, image, call_file;
    uint32_t call_line, size;
    StringId code; /* a blob, or 0 */
    bool is_inline, is_sampled;
    SymbolState state;
} Symbol;

typedef struct {
    Core *core;
    Queries *queries;
    VEC(Symbol) known;
    Map by_address;

    /* The location whose frames are arriving. */
    uint32_t location;
    StringId image;
    VEC(StackFrame) frames;
    size_t frames_left;

    VEC(bool) is_sampled;         /* for each location: whether a sample's stack had it */
    QUEUE(size_t) to_disassemble; /* indexes in `known` */
    QUEUE(uint64_t) instructions; /* addresses to ask about when there is room */
} Symbols;

/* The index of the address's location. One that is new is asked for. */
uint32_t native_location(Symbols *symbols, uint64_t address);
void note_sampled_location(Symbols *symbols, uint32_t location);

void on_location(Symbols *symbols, const Event *event);
void on_stack_frame(Symbols *symbols, const Event *event);
void on_symbol(Symbols *symbols, const Event *event);
void on_symbol_code(Symbols *symbols, const Event *event);

/* The queries about instructions are optional. These functions never jump. */
static inline bool symbols_have_queries(const Symbols *symbols)
{
    return queue_length(&symbols->to_disassemble) || queue_length(&symbols->instructions);
}

size_t symbols_take_queries(Symbols *symbols, Query *out, size_t capacity);
/* Adds the location that a query is about, if it is new. Returns false when out of memory. */
bool symbols_note_sent(Symbols *symbols, Query query);

#endif
