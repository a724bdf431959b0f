/* Short forms of kernels' names, which run to kilobytes where they are C++ templates. A short form
 * is accepted wherever a GPU zone is picked by name. Pure. */
#ifndef ANALYSIS_ZONES_SHORT_NAME_H
#define ANALYSIS_ZONES_SHORT_NAME_H

enum { SHORT_NAME_BYTES = 120 };

typedef struct {
    char text[SHORT_NAME_BYTES + 1];
} ShortName;

/* A name that fits stays as it is. Any other loses its `void`, namespaces and parameters, and ends
 * in "...". Template arguments stay, since they tell what a generic kernel does. If it must still
 * be cut, a checksum such as " [3fa9]" follows, to tell names with one beginning apart. */
ShortName kernel_short_name(const char *name);

#endif
