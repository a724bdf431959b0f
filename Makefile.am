AM_CPPFLAGS = -D_GNU_SOURCE -DSOURCE_DIR='"$(srcdir)"' -I. -include src/config.h -iquote $(srcdir)/src -iquote $(srcdir)/tests \
	$(DEPS_CFLAGS) $(CAPSTONE_CFLAGS) $(CURL_CFLAGS) $(CHECK_CFLAGS)
# Sums over a damaged capture may overflow; -fwrapv makes that a wrong figure and nothing worse.
AM_CFLAGS = -std=c11 -pthread -fwrapv -fstack-protector-strong -Wall -Wextra -Wshadow -Wformat=2 \
	-Wstrict-prototypes -Wmissing-prototypes -Wvla -Wno-missing-field-initializers $(WERROR)
AM_LDFLAGS = -pthread
ARFLAGS = cr
TRACYD_LIBS = src/libtracyd.a $(DEPS_LIBS) -lm

EXTRA_DIST = LICENSE README.md docs examples tests
CLEANFILES =

# Whole folders are distributed, and a build or a test leaves files in some of them.
dist-hook:
	chmod -R u+w '$(distdir)'
	cd '$(distdir)' && rm -f $(EXTRA_PROGRAMS)
	cd '$(distdir)' && find docs examples tests -depth \( -name '.d*' -o -name __pycache__ -o -name '*.[ao]' \
		-o -name '*.log' -o -name '*.trs' -o -name '*_test' -o -name '*~' \) -exec rm -rf {} +

include src/local.am
include tests/local.am
include docs/local.am
