AM_CPPFLAGS = -D_GNU_SOURCE -DSOURCE_DIR='"$(srcdir)"' -I. -include src/config.h -iquote $(srcdir)/src -iquote $(srcdir)/tests \
	$(DEPS_CFLAGS) $(CHECK_CFLAGS)
# Sums over a damaged capture may overflow; -fwrapv makes that a wrong figure and nothing worse.
AM_CFLAGS = -std=c11 -pthread -fwrapv -fstack-protector-strong -Wall -Wextra -Wshadow -Wformat=2 \
	-Wstrict-prototypes -Wmissing-prototypes -Wvla -Wno-missing-field-initializers $(WERROR)
AM_LDFLAGS = -pthread
ARFLAGS = cr
LDADD = src/libtracyd.a $(DEPS_LIBS) -lm

EXTRA_DIST = LICENSE README.md docs examples
CLEANFILES =

include src/local.am
include tests/local.am
include docs/local.am
