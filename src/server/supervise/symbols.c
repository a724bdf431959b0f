#include "server/supervise/symbols.h"

#include "base/file.h"

#include <fcntl.h>
#include <link.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

/* The link step copies the symbol table into this section, which `strip` leaves alone. */
#define NAMES_SECTION ".function_names"

typedef ElfW(Ehdr) FileHeader;
typedef ElfW(Phdr) Segment;
typedef ElfW(Shdr) Section;
typedef ElfW(Sym) Entry;

/* An ELF image, which starts at `base` in its file. */
typedef struct {
    int fd;
    uint64_t base;
    FileHeader header;
} Image;

typedef struct {
    uintptr_t start, end, offset;
    const char *path;
} Mapping;

static bool read_exactly(const Image *image, uint64_t offset, void *out, size_t size)
{
    return read_at(image->fd, out, size, image->base + offset) == (ssize_t)size;
}

static bool read_header(Image *image)
{
    return read_exactly(image, 0, &image->header, sizeof image->header) &&
           memcmp(image->header.e_ident, ELFMAG, SELFMAG) == 0;
}

static bool read_section(const Image *image, size_t index, Section *section)
{
    return index < image->header.e_shnum &&
           read_exactly(image, image->header.e_shoff + index * sizeof *section, section,
                        sizeof *section);
}

static void read_name(const Image *image, size_t table, size_t offset, char *name, size_t capacity)
{
    Section strings;
    ssize_t size = -1;
    if (read_section(image, table, &strings))
        size = read_at(image->fd, name, capacity - 1, image->base + strings.sh_offset + offset);
    name[size > 0 ? size : 0] = '\0';
}

static bool search_table(const Image *image, const Section *table, Symbol *symbol)
{
    Entry entries[128];
    for (uint64_t at = 0; at < table->sh_size; at += sizeof entries) {
        size_t size = table->sh_size - at < sizeof entries ? table->sh_size - at : sizeof entries;
        if (!read_exactly(image, table->sh_offset + at, entries, size))
            return false;
        for (const Entry *entry = entries; entry < entries + size / sizeof *entry; entry++) {
            if (ELF64_ST_TYPE(entry->st_info) == STT_FUNC &&
                symbol->address_in_file - entry->st_value < entry->st_size) {
                read_name(image, table->sh_link, entry->st_name, symbol->function,
                          sizeof symbol->function);
                return true;
            }
        }
    }
    return false;
}

static bool search_tables(const Image *image, Symbol *symbol)
{
    Section section;
    for (size_t i = 0; read_section(image, i, &section); i++)
        if ((section.sh_type == SHT_SYMTAB || section.sh_type == SHT_DYNSYM) &&
            search_table(image, &section, symbol))
            return true;
    return false;
}

static bool open_copied_names(const Image *image, Image *names)
{
    Section section;
    char name[sizeof NAMES_SECTION + 1];
    for (size_t i = 0; read_section(image, i, &section); i++) {
        read_name(image, image->header.e_shstrndx, section.sh_name, name, sizeof name);
        if (strcmp(name, NAMES_SECTION) == 0) {
            *names = (Image){image->fd, section.sh_offset};
            return read_header(names);
        }
    }
    return false;
}

/* From an offset in the file to the address that the linker gave it. */
static uintptr_t linked_address(const Image *image, uintptr_t offset)
{
    Segment segment;
    for (size_t i = 0; i < image->header.e_phnum; i++)
        if (read_exactly(image, image->header.e_phoff + i * sizeof segment, &segment,
                         sizeof segment) &&
            segment.p_type == PT_LOAD && offset - segment.p_offset < segment.p_filesz)
            return offset - segment.p_offset + segment.p_vaddr;
    return offset;
}

static void describe(const Mapping *mapping, uintptr_t address, Symbol *symbol)
{
    memcpy(symbol->file, mapping->path, strnlen(mapping->path, sizeof symbol->file - 1));
    symbol->address_in_file = address - mapping->start + mapping->offset;
    /* An upgrade may have replaced the program's file since it started. */
    bool is_program = getauxval(AT_ENTRY) - mapping->start < mapping->end - mapping->start;
    Image names,
        image = {open(is_program ? "/proc/self/exe" : mapping->path, O_RDONLY | O_CLOEXEC)};
    if (image.fd < 0)
        return;
    if (read_header(&image)) {
        symbol->address_in_file = linked_address(&image, symbol->address_in_file);
        if (!search_tables(&image, symbol) && open_copied_names(&image, &names))
            search_tables(&names, symbol);
    }
    close(image.fd);
}

/* Reads a hexadecimal field, and moves past the character after it. */
static uintptr_t take_hex(const char **text)
{
    uintptr_t value = 0;
    for (; (**text >= '0' && **text <= '9') || (**text >= 'a' && **text <= 'f'); ++*text)
        value = value * 16 + (uintptr_t)(**text <= '9' ? **text - '0' : **text - 'a' + 10);
    *text += **text != '\0';
    return value;
}

/* "start-end permissions offset device inode path" */
static Mapping parse_mapping(const char *line)
{
    Mapping mapping;
    mapping.start = take_hex(&line);
    mapping.end = take_hex(&line);
    line += strnlen(line, sizeof "r-xp");
    mapping.offset = take_hex(&line);
    mapping.path = line + strcspn(line, "/");
    return mapping;
}

void symbol_find(uintptr_t address, Symbol *symbol)
{
    *symbol = (Symbol){.address_in_file = address};
    int fd = open("/proc/self/maps", O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return;
    char block[4096], line[1024] = "";
    size_t length = 0;
    Mapping mapping = {0};
    /* The lines come in the order of their addresses. */
    for (ssize_t size; address >= mapping.end && (size = read(fd, block, sizeof block)) > 0;) {
        for (ssize_t i = 0; i < size && address >= mapping.end; i++) {
            if (block[i] == '\n') {
                line[length] = '\0';
                length = 0;
                mapping = parse_mapping(line);
            } else if (length < sizeof line - 1) {
                line[length++] = block[i];
            }
        }
    }
    close(fd);
    if (address >= mapping.start && address < mapping.end && *mapping.path)
        describe(&mapping, address, symbol);
}
