#include "support/request_text.h"

#include "server/routes.h"

#include <string.h>

static void read_head(char *head, Exchange *exchange)
{
    Request *request = &exchange->request;
    char *line = strsep(&head, "\n");
    request->method = strsep(&line, " ");
    request->path = line ? strsep(&line, "?") : "";
    request->has_query = line;
    request->from_owner = true;
    while ((line = strsep(&head, "\n"))) {
        const char *name = strsep(&line, ":");
        for (Header i = 0; line && i < HEADER_COUNT; i++)
            if (strcasecmp(name, header_names[i]) == 0)
                exchange_set_header(exchange, i, line + strspn(line, " "));
    }
}

unsigned answer_request_text(Server *server, const char *text, size_t size, Buffer *body)
{
    Exchange *exchange = exchange_new(server);
    if (!exchange)
        return 0;
    const char *gap = memmem(text, size, "\n\n", 2);
    size_t head_size = gap ? (size_t)(gap - text) : size;
    Buffer head = {.budget = exchange->budget};
    buffer_add(&head, text, head_size);
    if (head.failed) {
        exchange_free(exchange);
        return 0;
    }
    read_head(head.data, exchange);
    if (routes_admit(exchange)) {
        if (gap)
            exchange_add_body(exchange, gap + 2, size - head_size - 2);
        routes_answer(exchange);
    }

    Stream *stream = exchange->response.stream;
    while (stream && stream->next(stream, body)) {
    }
    const char *whole = exchange_body(exchange, &size);
    buffer_add(body, whole, size);
    unsigned status = exchange->response.status;
    exchange_free(exchange);
    return status;
}
