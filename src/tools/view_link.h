/* Links from replies to the web page. */
#ifndef TOOLS_VIEW_LINK_H
#define TOOLS_VIEW_LINK_H

#include "tools/call.h"

/* Adds `view`, the address of that view of an instance, with the call's arguments if the
 * tool declares a view. The id is empty for a view of no instance. Adds nothing where there is no
 * server. */
void reply_view_link(Call *call, const char *instance_id, const char *view);

#endif
