#include "web/page.h"
#include "base/text.h"

#include <string.h>

#define JAVASCRIPT "text/javascript; charset=utf-8"

#define PAGE_FILES(X) \
    X(index, html, "text/html; charset=utf-8") \
    X(style, css, "text/css; charset=utf-8") \
    X(icon, svg, "image/svg+xml") \
    X(address, js, JAVASCRIPT) \
    X(api, js, JAVASCRIPT) \
    X(canvas, js, JAVASCRIPT) \
    X(compare, js, JAVASCRIPT) \
    X(dom, js, JAVASCRIPT) \
    X(flame, js, JAVASCRIPT) \
    X(frames, js, JAVASCRIPT) \
    X(home, js, JAVASCRIPT) \
    X(lanes, js, JAVASCRIPT) \
    X(main, js, JAVASCRIPT) \
    X(notices, js, JAVASCRIPT) \
    X(options, js, JAVASCRIPT) \
    X(overview, js, JAVASCRIPT) \
    X(path, js, JAVASCRIPT) \
    X(plots, js, JAVASCRIPT) \
    X(reports, js, JAVASCRIPT) \
    X(roster, js, JAVASCRIPT) \
    X(source, js, JAVASCRIPT) \
    X(sql, js, JAVASCRIPT) \
    X(tables, js, JAVASCRIPT) \
    X(timeline, js, JAVASCRIPT) \
    X(trends, js, JAVASCRIPT) \
    X(units, js, JAVASCRIPT) \
    X(views, js, JAVASCRIPT)

/* The assembler copies each file in, and ends it with a NUL. */
#define X(stem, extension, type) \
    __asm__(".pushsection .rodata\n" \
            ".globl page_" #stem "\n" \
            "page_" #stem ": .incbin \"" SOURCE_DIR "/src/web/" #stem "." #extension "\"\n" \
            ".byte 0\n" \
            ".popsection"); \
    extern const char page_##stem[];
PAGE_FILES(X)
#undef X

#define X(stem, extension, type) {#stem "." #extension, type, page_##stem},
static const struct {
    const char *name, *type, *text;
} files[] = {PAGE_FILES(X)};
#undef X

#define POLICY \
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; " \
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; " \
    "require-trusted-types-for 'script'"

void page_serve(Exchange *exchange)
{
    const char *part = text_after(exchange->request.path, PAGE_PREFIX);
    const char *name = part ? part : "index.html";
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        if (strcmp(files[i].name, name) != 0)
            continue;
        exchange->response.content_type = files[i].type;
        exchange_add_header(exchange, "Content-Security-Policy", POLICY);
        buffer_add_text(&exchange->response.json.out, files[i].text);
        return;
    }
    Error error;
    error_set(&error, ERROR_NOT_FOUND, "the page has no file %.100s", name);
    exchange_fail(exchange, &error);
}
