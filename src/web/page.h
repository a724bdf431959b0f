/* The web page, whose files are in server/page and built into the binary. They hold no data: the
 * page gets that from the tools, like any other caller. Thread-safe. */
#ifndef WEB_PAGE_H
#define WEB_PAGE_H

#include "server/http/exchange.h"

#define PAGE_PREFIX "/page/"

/* Answers GET / and GET /page/NAME. */
void page_serve(Exchange *exchange);

#endif
